import type { Difference } from '@kucun/core';
import { type LevelState, parseLevelKey, toLevel } from '@kucun/core/adapter';
import { unpackLevel } from './packing.ts';

export function levelDifference(key: string, expected: LevelState, text: string | null, repaired: boolean): Difference {
  const actual = unpackLevel(text);
  return {
    subject: { ...parseLevelKey(key) },
    expected: expected.version === 0 ? null : toLevel(expected),
    actual: actual ? toLevel(actual) : text,
    repaired,
  };
}
