import fc from 'fast-check';
import { nested } from './nested.ts';

/** `KUCUN_TEST_SEED=7 KUCUN_TEST_RUNS=20` tries other inputs, and twenty times as many. */
export function runs(count: number) {
  const { KUCUN_TEST_SEED = 9, KUCUN_TEST_RUNS = 1 } = process.env;
  return { seed: Number(KUCUN_TEST_SEED), numRuns: count * Number(KUCUN_TEST_RUNS) };
}

const TEXTS = [
  '',
  ' ',
  '0',
  '2',
  '-1',
  'null',
  '{',
  '[{"',
  '__proto__',
  'constructor',
  "'; --",
  'a|b%7C',
  '\0',
  '\ud800',
];
const NUMBERS = [0, -1, 0.0001, 2.5, 1e12, 1e21, 2 ** 53, -1e308];
const SHAPES = [null, true, false, [], {}, [null], [[]], [{}], ['a'], [0], { length: 1 }, { toString: 1 }, nested(100)];

/** What can come over a wire. */
export const jsonJunk = fc.oneof(
  { weight: 5, arbitrary: fc.constantFrom(undefined, ...TEXTS, ...NUMBERS, ...SHAPES, 'x'.repeat(300)) },
  { weight: 1, arbitrary: fc.jsonValue({ maxDepth: 2 }) },
  { weight: 1, arbitrary: fc.string({ unit: 'binary', maxLength: 70 }) },
);

const cycle = { a: 1 };
cycle.self = cycle;
const ODDITIES = [Number.NaN, Infinity, -0, 2n, Symbol('a'), () => {}, new Date(Number.NaN), new Date(0), new Array(3)];

/** What a caller with no type checker can pass. */
export const junk = fc.oneof(
  { weight: 3, arbitrary: jsonJunk },
  {
    weight: 1,
    arbitrary: fc.constantFrom(...ODDITIES, new Map([[1, 2]]), Object.create(null), Buffer.from('a'), cycle),
  },
);

function pathsOf(value, path = []) {
  const isBranch = typeof value === 'object' && value !== null;
  return [path, ...(isBranch ? Object.entries(value) : []).flatMap(([key, part]) => pathsOf(part, [...path, key]))];
}

export function replaced(value, [key, ...rest], part) {
  if (key === undefined) return part;
  return Object.assign(Array.isArray(value) ? [...value] : { ...value }, { [key]: replaced(value[key], rest, part) });
}

/** A good value with one of its parts, at any depth below the top, replaced by junk. */
export function spoiled(good, bad = junk) {
  return fc.tuple(fc.constantFrom(...pathsOf(good).slice(1)), bad).map(([path, part]) => replaced(good, path, part));
}

/** Gives a call's value, or every row of an iterable, or its error. */
export async function outcomeOf(call) {
  try {
    const value = await call();
    if (!value?.[Symbol.asyncIterator]) return { value };
    const rows = [];
    for await (const row of value) rows.push(row);
    return { value: rows };
  } catch (error) {
    return { error };
  }
}
