import { isSettled, type LevelState, type StoredRecord } from '@kucun/core/adapter';

// Lua reads only the version, which comes first. Its numbers would round the rest.

/** All that must equal the record. A drained level has another `updatedAt` there. */
export function packQuantities(level: LevelState): string {
  return `${level.version},${level.onHand},${level.reserved},${level.incoming},${level.safety},${level.allowance},`;
}

export function packLevel(level: LevelState): string {
  return packQuantities(level) + level.updatedAt;
}

/** `undefined` for a level that is absent or damaged. */
export function unpackLevel(text: string | null | false | undefined): LevelState | undefined {
  const numbers = text ? text.split(',').map(Number) : [];
  if (numbers.length !== 7 || !numbers.every(Number.isSafeInteger)) return undefined;
  const [version = 0, onHand = 0, reserved = 0, incoming = 0, safety = 0, allowance = 0, updatedAt = 0] = numbers;
  return { onHand, reserved, incoming, safety, allowance, version, updatedAt, link: 0 };
}

/** By its end, Lua tells a record that must stay. */
export function packRecord(record: StoredRecord): string {
  const { version, dueAt, body } = record;
  return JSON.stringify(isSettled(record) ? [version, dueAt, body] : [version, dueAt, body, 'open']);
}

export function unpackRecord(key: string, text: string): StoredRecord {
  const [version, dueAt, body] = JSON.parse(text) as [number, number | null, unknown];
  return { key, version, dueAt, body };
}

/** `[key, value, key, value …]` as one argument, which costs the driver far less than one for each. */
export function packPairs<Value>(entries: Iterable<readonly [string, Value]>, pack: (value: Value) => string): string {
  const flat: string[] = [];
  for (const [key, value] of entries) flat.push(key, pack(value));
  return JSON.stringify(flat);
}
