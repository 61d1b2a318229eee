/** Far below the depth at which `JSON.stringify` and `structuredClone` run out of stack. */
export const NESTING_MAX = 64;

/** Whether JSON text has more than `NESTING_MAX` lists and objects inside each other. It parses nothing. */
export function nestsTooDeep(json: string): boolean {
  if (json.length <= 2 * NESTING_MAX) return false;
  let [depth, isInString] = [0, false];
  for (let at = 0; at < json.length; at++) {
    const character = json[at];
    if (character === '\\') at++;
    else if (character === '"') isInString = !isInString;
    else if (isInString) continue;
    else if (character === ']' || character === '}') depth--;
    else if ((character === '[' || character === '{') && ++depth > NESTING_MAX) return true;
  }
  return false;
}
