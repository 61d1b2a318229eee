import * as input from '../support/input.ts';

const KEY_LENGTH_MAX = 500;

export function checkedKey(value: unknown, field: string): string {
  return input.text(value, field, KEY_LENGTH_MAX);
}

export function checkedTtl(ttlMs: unknown = 6000): number {
  return input.wait(ttlMs, 'ttlMs', 100);
}
