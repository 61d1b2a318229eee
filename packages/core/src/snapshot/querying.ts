import { setImmediate as nextTurn } from 'node:timers/promises';
import pRetry from 'p-retry';
import { isKucunError, KucunError, messageOf } from '../support/errors.ts';
import { cancelledAfter } from '../support/waiting.ts';
import type { SnapshotLimits } from './options.ts';
import type { QueryTerms, SourceRequest } from './source.ts';

const LONG_QUERY_FACTOR = 100;

/** A query has used up its retries. */
export class SourceFailed extends KucunError {
  constructor(cause: unknown) {
    super('UNAVAILABLE', messageOf(cause), { cause });
  }
}

/** Neither another try nor another source is the remedy for these. */
function isFinal(error: unknown): boolean {
  return (['INVALID_INPUT', 'JOURNAL_REWOUND', 'CLOSED'] as const).some((code) => isKucunError(error, code));
}

export function requestOf(
  limits: SnapshotLimits,
  { owner, locations, cut }: Pick<SourceRequest, 'owner' | 'locations' | 'cut'>,
  signal: AbortSignal,
): SourceRequest {
  return { owner, locations, cut, pageSize: limits.pageSize, query: querying(limits, signal) };
}

export function querying(limits: SnapshotLimits, signal: AbortSignal): SourceRequest['query'] {
  const retrying = { retries: limits.queryTries - 1, minTimeout: limits.backoffMs, maxTimeout: 60_000, signal };
  return async <Result>(send: (terms: QueryTerms) => Promise<Result>, { long = false } = {}): Promise<Result> => {
    const timeoutMs = Math.min(limits.queryTimeoutMs * (long ? LONG_QUERY_FACTOR : 1), 2 ** 31 - 1);
    // A source in memory would otherwise keep the heartbeat and the host's own work waiting.
    await nextTurn();
    const attempt = (): Promise<Result> =>
      cancelledAfter(timeoutMs, (over) => send({ signal: over, timeoutMs }), signal).catch((error: unknown) =>
        Promise.reject(isFinal(error) ? error : new SourceFailed(error)),
      );
    return pRetry(attempt, { ...retrying, shouldRetry: ({ error }) => error instanceof SourceFailed });
  };
}
