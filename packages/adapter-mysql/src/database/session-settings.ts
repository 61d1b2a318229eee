import { invalidInput } from '@kucun/core/adapter';
import type { Connection, DriverConnection } from './connection.ts';

/** Flags in the server's answers. */
const IN_TRANSACTION = 1;
const AUTOCOMMIT = 2;

/** Any other setting of a session either makes no difference to our statements, or fails them aloud. */
const REQUIRED: readonly (readonly [test: string, fault: string])[] = [
  // With either of these, a single statement runs in a transaction that nobody ends.
  ['@@autocommit', 'autocommit off'],
  ["@@completion_type='NO_CHAIN'", 'a completion_type other than NO_CHAIN'],
  ["@@transaction_isolation<>'READ-UNCOMMITTED'", 'READ UNCOMMITTED, which shows stock that may never exist'],
  ['@@sql_select_limit>=1000000', 'a sql_select_limit, which cuts results short'],
];

/** Releases a connection that it refuses. */
export async function requireSessionSettings(connection: Connection): Promise<void> {
  try {
    const [row] = await connection.rows(`SELECT ${REQUIRED.map(([test]) => test).join()} LIMIT 1`);
    const faults = REQUIRED.filter((_, at) => row?.[at] !== '1').map(([, fault]) => fault);
    if (faults.length > 0)
      throw invalidInput(`The pool's connections have ${faults.join(', and ')}. Give kucun a pool without that.`);
  } catch (error) {
    connection.release();
    throw error;
  }
}

export function isInTransaction({ connection }: DriverConnection): boolean {
  return ((connection?.serverStatus ?? 0) & IN_TRANSACTION) !== 0;
}

/** The host may have turned autocommit off, or begun a transaction, since the connection was last looked at. */
export function mayHaveChanged({ connection }: DriverConnection): boolean {
  return ((connection?.serverStatus ?? AUTOCOMMIT) & (AUTOCOMMIT | IN_TRANSACTION)) !== AUTOCOMMIT;
}
