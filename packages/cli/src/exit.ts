import { isKucunError } from '@kucun/core';

export const EXIT = { failed: 1, badInput: 2, unbalanced: 3 } as const;

export function exitCodeOf(error: unknown): number {
  return isKucunError(error, 'INVALID_INPUT') ? EXIT.badInput : EXIT.failed;
}
