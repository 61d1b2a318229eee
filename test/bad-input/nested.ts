/** This many objects, one inside the other. */
export function nested(depth: number) {
  let value = {};
  for (let level = 1; level < depth; level++) value = { a: value };
  return value;
}
