import { isKucunError, KucunError } from '@kucun/core';
import { messageOf } from '@kucun/core/adapter';

/** What a failed statement means for the one who sent it. */
export type Failure =
  /** The server rolled the whole transaction back; running it again may work. */
  | 'deadlock'
  /** Another transaction has a lock that the statement would not wait for any longer. */
  | 'locked'
  /** A guarded write met another version than it expected. */
  | 'guard'
  /** The connection is lost or leads to a server that takes no writes; another one may work. */
  | 'connection'
  | 'no-savepoint'
  | 'schema'
  | 'other';

const BY_NUMBER: Readonly<Record<number, Failure>> = {
  1213: 'deadlock',
  3101: 'deadlock', // Group Replication's certification
  1205: 'locked', // innodb_lock_wait_timeout
  3024: 'locked', // MAX_EXECUTION_TIME
  3572: 'locked', // NOWAIT
  1062: 'guard', // duplicate key
  1690: 'guard', // the overflow that a version test raises
  1305: 'no-savepoint',
  1054: 'schema',
  1146: 'schema',
  1053: 'connection', // shutting down
  1290: 'connection', // read only
  1317: 'connection', // killed
  1836: 'connection', // read only
  4031: 'connection', // idle for too long
};

/** The promise interface of older drivers drops an error's `fatal`. */
const LOST = /^(PROTOCOL_CONNECTION_LOST|ECONNRESET|EPIPE|ETIMEDOUT)$|connection is in closed state/;

interface DriverError {
  code?: string;
  message?: string;
  errno?: number;
  fatal?: boolean;
  cause?: DriverError;
  driverError?: DriverError;
}

export function failureOf(error: unknown): Failure {
  if (isKucunError(error)) return 'other';
  // ORMs wrap the driver's error.
  const { code, message, errno, fatal, cause, driverError } = (error ?? {}) as DriverError;
  const known = BY_NUMBER[errno ?? driverError?.errno ?? cause?.errno ?? 0];
  return known ?? (fatal || LOST.test(code ?? message ?? '') ? 'connection' : 'other');
}

export const MIGRATE = 'Run migrate() or "kucun migrate"';

const GRANT = "check the pool's user, password and grants";
/** For the failures that trying again does not mend. */
const REMEDIES: Readonly<Record<number, string>> = {
  1044: GRANT,
  1045: GRANT,
  1142: GRANT,
  1046: 'name a database in the pool',
  1049: 'create the database',
};

export function unavailable(cause: unknown): KucunError {
  if (isKucunError(cause)) return cause;
  if (failureOf(cause) === 'schema') {
    const remedy = `${MIGRATE}; or, if a later release has migrated them, upgrade kucun in this process.`;
    return new KucunError('SCHEMA_MISMATCH', `The tables are not ready (${messageOf(cause)}). ${remedy}`, { cause });
  }
  const remedy = REMEDIES[(cause as DriverError | undefined)?.errno ?? 0] ?? 'try again';
  return new KucunError('UNAVAILABLE', `MySQL failed (${messageOf(cause)}). Nothing was written; ${remedy}.`, {
    cause,
  });
}

export function outcomeUnknown(cause: unknown): KucunError {
  return new KucunError(
    'OUTCOME_UNKNOWN',
    `MySQL did not confirm the commit (${messageOf(cause)}). It may have been written: send the same command with the same id again.`,
    { cause },
  );
}
