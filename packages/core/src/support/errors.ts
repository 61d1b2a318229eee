/**
 * - `INVALID_INPUT`: the call itself is wrong; nothing was written.
 * - `UNAVAILABLE`: a server did not answer; nothing was written.
 * - `OUTCOME_UNKNOWN`: the write may have happened; send the same id again.
 * - `TRANSACTION_ABORTED`: the host's transaction is lost; roll back and run all of it again.
 * - `OVERLOADED`: too many calls are waiting; nothing was written.
 * - `CLOSED`: the call came after `close()`.
 * - `LEASE_LOST`: the lease that a write was given has ended; nothing was written.
 * - `PLATFORM_FAILED`: a platform refused a read or a raw call; `fault` says why.
 * - `SCHEMA_MISMATCH`: the database needs `migrate()`, or belongs to a newer release.
 * - `JOURNAL_REWOUND`: the database no longer has journal entries that a reader has seen.
 */
export type ErrorCode =
  | 'INVALID_INPUT'
  | 'UNAVAILABLE'
  | 'OUTCOME_UNKNOWN'
  | 'TRANSACTION_ABORTED'
  | 'OVERLOADED'
  | 'CLOSED'
  | 'LEASE_LOST'
  | 'PLATFORM_FAILED'
  | 'SCHEMA_MISMATCH'
  | 'JOURNAL_REWOUND';

/** Thrown for misuse and outages; a refusal is an answer instead. Test for it with `isKucunError`. */
export class KucunError extends Error {
  override readonly name: string = 'KucunError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
  }
}

/** Goes by name and code, because a host may load the ESM and the CommonJS build side by side. */
export function isKucunError(error: unknown, code?: ErrorCode): error is KucunError {
  const candidate = error as Partial<KucunError> | null | undefined;
  return candidate?.name === 'KucunError' && (code === undefined || candidate.code === code);
}

export function invalidInput(message: string): KucunError {
  return new KucunError('INVALID_INPUT', message);
}

/** Fit to be logged, stored or shown. */
export function messageOf(error: unknown): string {
  return withoutSecrets(String(error instanceof Error ? error.message || (error as { code?: unknown }).code : error));
}

/** A server's message may quote the address that it was given. */
export function withoutSecrets(message: string): string {
  return message
    .replace(/(:\/\/[^:/\s]*:).*@/g, '$1***@')
    .replace(/([?&]\w{0,32}(?:password|secret|token|key|sig)\w{0,32}=)[^&\s]*/gi, '$1***');
}
