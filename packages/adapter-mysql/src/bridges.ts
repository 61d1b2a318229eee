import type { HostTransaction } from '@kucun/core';
import { expected, invalidInput } from '@kucun/core/adapter';

// Each ORM's transaction as `{ query }`. The ledger's SQL has no placeholders, and no character that an ORM takes for one.

function bridge<Target>(
  target: Target,
  method: keyof Target & string,
  orm: string,
  query: (sql: string) => unknown,
): HostTransaction {
  if (typeof target?.[method] !== 'function') throw expected('The argument', `a transaction of ${orm}`, target);
  return { query };
}

/** For the `trx` of `knex.transaction()`, on the mysql2 client. */
export function knexTransaction(trx: { raw(sql: string): unknown }): HostTransaction {
  return bridge(trx, 'raw', 'Knex', (sql) => trx.raw(sql));
}

/** For the `tx` of `db.transaction()`, on `drizzle-orm/mysql2`. */
export function drizzleTransaction(tx: { execute(sql: string): unknown }): HostTransaction {
  return bridge(tx, 'execute', 'Drizzle', (sql) => tx.execute(sql));
}

/** For the manager of `dataSource.transaction()`, or a query runner that has started one. */
export function typeormTransaction(manager: { query(sql: string): unknown }): HostTransaction {
  return bridge(manager, 'query', 'TypeORM', (sql) => manager.query(sql));
}

interface PrismaError {
  meta?: { driverAdapterError?: { cause?: { originalCode?: string } } };
}

const NOT_PREPARABLE = '1295';

/** Prisma keeps the server's error number as text, deep inside its own error. */
function withErrorNumber(error: PrismaError): never {
  const code = error.meta?.driverAdapterError?.cause?.originalCode;
  if (code === NOT_PREPARABLE) {
    throw invalidInput('MySQL cannot prepare a savepoint. Give PrismaMariaDb the option { useTextProtocol: true }.');
  }
  throw Object.assign(error, { errno: Number(code) || undefined });
}

/** For the `tx` of an interactive `prisma.$transaction()`, on a `PrismaMariaDb` adapter with `useTextProtocol: true`. */
export function prismaTransaction(tx: { $queryRawUnsafe(sql: string): PromiseLike<unknown> }): HostTransaction {
  return bridge(tx, '$queryRawUnsafe', 'Prisma', (sql) => tx.$queryRawUnsafe(sql).then(undefined, withErrorNumber));
}
