import { createHash } from 'node:crypto';
import type { TaskWrite } from '@kucun/core/adapter';
import type { Migration } from '../database/schema.ts';
import { literal, NOW_MS } from '../database/sql.ts';

// Places are unique, but a unique index would lock gaps to make sure.
export function taskMigrations(table: string): Migration[] {
  return [
    [
      `CREATE TABLE IF NOT EXISTS ${table} (
  id BINARY(32) NOT NULL PRIMARY KEY,
  name VARBINARY(2600) NOT NULL,
  stamp VARBINARY(64) NOT NULL,
  place VARBINARY(2600) NOT NULL,
  body MEDIUMBLOB NOT NULL,
  KEY placed (place)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC`,
    ],
  ];
}

/** An index entry carries the primary key, and a long name beside a long place would not fit in one. */
export function idOf(key: string): string {
  return `x'${createHash('sha256').update(key).digest('hex')}'`;
}

/**
 * One statement that commits by itself. A transaction would let a process that froze half way keep the row locked,
 * and so keep its standby from taking over.
 */
export function writeStatement(table: string, { key, expected, guard, before, stamp, next }: TaskWrite): string {
  // The shared lock keeps the guard as it is until this commits, at any isolation level.
  const gate = guard
    ? `(SELECT 1 FROM ${table} WHERE id=${idOf(guard.key)} AND stamp=${literal(guard.stamp)} LIMIT 1 LOCK IN SHARE MODE) gate`
    : '(SELECT 1) gate';
  const inTime = `${NOW_MS}<${before}`;
  const unchanged = `t.id=${idOf(key)} AND t.stamp=${literal(expected ?? '')} AND ${inTime}`;
  if (!next) return `DELETE t FROM ${gate} JOIN ${table} t WHERE ${unchanged}`;
  const [stamped, place, body] = [stamp, next.place, next.value].map(literal);
  if (expected !== undefined) {
    return `UPDATE ${gate} JOIN ${table} t SET t.stamp=${stamped},t.place=${place},t.body=${body} WHERE ${unchanged}`;
  }
  const values = `${idOf(key)},${literal(key)},${stamped},${place},${body}`;
  return `INSERT INTO ${table} (id,name,stamp,place,body) SELECT ${values} FROM ${gate} WHERE ${inTime}`;
}
