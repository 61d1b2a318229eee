import { KucunError } from '@kucun/core';
import { messageOf } from '@kucun/core/adapter';

/** How the server explains a refusal, of a request or of one item in it. */
export interface ServerError {
  readonly type?: string;
  readonly reason?: string;
  readonly caused_by?: ServerError;
  readonly root_cause?: readonly ServerError[];
}

/** The `cause` of every error from this package. The driver's own holds the whole request, so it is not kept. */
export interface Failure extends Error {
  /** Undefined if the server did not answer. */
  readonly status: number | undefined;
  /** Such as `index_not_found_exception`. */
  readonly type: string | undefined;
  /** The same request may pass later. */
  readonly passing: boolean;
}

interface DriverError {
  name?: string;
  meta?: { statusCode?: number; body?: { error?: ServerError | string } };
}

const UNANSWERED = ['ConnectionError', 'TimeoutError', 'NoLivingConnectionsError'];
const REASON_LENGTH_MAX = 1000;

export function isPassing(status: number): boolean {
  return status === 408 || status === 429 || status >= 500;
}

export function reasonOf({ type, reason, caused_by, root_cause }: ServerError): string {
  const cause = (caused_by ?? root_cause?.[0])?.reason;
  return `${type}: ${reason}${cause && cause !== reason ? `: ${cause}` : ''}`.slice(0, REASON_LENGTH_MAX);
}

export function failureOf(error: unknown): Partial<Failure> {
  return (error as { cause?: Failure } | undefined)?.cause ?? {};
}

/** `UNAVAILABLE`, unless the request itself is wrong. A write may have happened, so each must be safe to repeat. */
export function failure(reason: string, { status, type, passing = false }: Partial<Failure>): KucunError {
  const cause: Failure = Object.assign(new Error(reason), { status, type, passing });
  const code = status === 400 || status === 413 ? 'INVALID_INPUT' : 'UNAVAILABLE';
  return new KucunError(code, `The search server failed (${reason}).${passing ? ' Try again.' : ''}`, { cause });
}

/** With `http.detailed_errors.enabled` off, all but Elasticsearch 9 say only `IndexNotFoundException[no such index]`. */
function refusalOf(error: ServerError | string | undefined): ServerError | undefined {
  if (typeof error !== 'string') return error;
  const [, name, reason] = /^(\w+Exception)\[(.*)\]$/s.exec(error) ?? [];
  return { type: name?.replace(/\B[A-Z]/g, '_$&').toLowerCase(), reason };
}

export function fromDriver(error: unknown): KucunError {
  const { name = '', meta } = (error ?? {}) as DriverError;
  if (name === 'ProductNotSupportedError') {
    const remedy =
      "For OpenSearch, make the client with { Transport: openSearchTransport(Transport) } from 'kucun/es'.";
    return new KucunError('INVALID_INPUT', `The client takes only Elasticsearch, and this server is not. ${remedy}`);
  }
  const status = (name === 'ResponseError' && meta?.statusCode) || undefined;
  const refusal = refusalOf(meta?.body?.error);
  // A connection's error may quote the server's URL.
  const message = messageOf(error)
    .replace(/\/\/[^/@\s]*@/g, '//')
    .slice(0, REASON_LENGTH_MAX);
  const reason = refusal?.type ? reasonOf(refusal) : status ? `HTTP ${status}` : message;
  // A shard that moves or restarts in the middle of a search is a 404 too.
  const lostShard = status === 404 && refusal?.type === 'search_phase_execution_exception';
  const passing = status ? isPassing(status) || lostShard : UNANSWERED.includes(name);
  return failure(reason, { status, type: refusal?.type, passing });
}
