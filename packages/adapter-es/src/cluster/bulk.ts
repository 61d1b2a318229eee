import { chunks } from '@kucun/core/adapter';
import type { CallOptions, Cluster, Request } from './cluster.ts';
import { failure, failureOf, isPassing, reasonOf, type ServerError } from './errors.ts';

export interface BulkOptions extends CallOptions {
  /** For the actions that name none. */
  index?: string;
  /** Such as `require_alias` or `refresh`. */
  query?: Request['query'];
}

/** An action that the server will never take as it is. A version conflict is one, with the status 409. */
export interface Rejection {
  /** Its place among the actions given. */
  readonly at: number;
  readonly status: number;
  readonly type: string | undefined;
  readonly reason: string;
}

interface Outcome {
  readonly status: number;
  readonly error?: ServerError;
}

interface BulkReply {
  readonly errors: boolean;
  readonly items?: readonly Readonly<Record<string, Outcome>>[];
}

/** Actions as the bytes that are sent, which wait for the server outside the heap. */
class Actions {
  readonly bytes: Buffer;
  readonly #ends: Uint32Array;

  constructor(texts: readonly string[]) {
    this.bytes = Buffer.from(texts.join(''));
    this.#ends = new Uint32Array(texts.length);
    for (let at = 0, end = 0; at < texts.length; at++) {
      end += (texts[at] as string).length;
      this.#ends[at] = end;
    }
  }

  get length(): number {
    return this.#ends.length;
  }

  pick(places: readonly number[]): Actions {
    const text = this.bytes.toString();
    return new Actions(places.map((at) => text.slice(this.#ends[at - 1] ?? 0, this.#ends[at])));
  }
}

const OUTCOMES_ONLY = 'errors,items.*.status,items.*.error';

function placesOf({ length }: Actions): number[] {
  return Array.from({ length }, (_, at) => at);
}

/** A block, as on a full disk or a closed index, is no fault of the action's. */
function mayPass({ status, error }: Outcome): boolean {
  return isPassing(status) || error?.type === 'cluster_block_exception' || error?.type === 'index_closed_exception';
}

/** The outcome of each action, in order, or undefined if none failed. A request that is too large is halved. */
async function send(cluster: Cluster, actions: Actions, options: BulkOptions): Promise<Outcome[] | undefined> {
  const { index, query, signal, timeoutMs } = options;
  const path = index === undefined ? '/_bulk' : `/${index}/_bulk`;
  const lines = actions.bytes;
  try {
    const request: Request = {
      method: 'POST',
      path,
      query: { ...query, filter_path: OUTCOMES_ONLY },
      lines,
      signal,
      timeoutMs,
    };
    const { errors, items } = await cluster.send<BulkReply>(request);
    if (items?.length !== actions.length) throw failure('a bulk reply left out some outcomes', { passing: true });
    return errors ? items.map((item) => Object.values(item)[0] as Outcome) : undefined;
  } catch (error) {
    if (failureOf(error).status !== 413) throw error;
    if (actions.length === 1) return [{ status: 413, error: { type: 'too_large', reason: `${lines.length} bytes` } }];
    const outcomes: Outcome[][] = [];
    for (const half of chunks(placesOf(actions), Math.ceil(actions.length / 2))) {
      outcomes.push((await send(cluster, actions.pick(half), options)) ?? half.map(() => ({ status: 200 })));
    }
    return outcomes.flat();
  }
}

/**
 * Resolves once each action is either done or rejected for good, and throws if some are neither after the retries.
 * An action is its one or two lines of JSON, each with its line break. It may be sent again, and after a later one, so
 * actions on one document need external versions.
 */
export function bulk(cluster: Cluster, actions: readonly string[], options: BulkOptions = {}): Promise<Rejection[]> {
  return sendAll(cluster, new Actions(actions), options);
}

async function sendAll(cluster: Cluster, actions: Actions, options: BulkOptions): Promise<Rejection[]> {
  const rejections: Rejection[] = [];
  /** Undefined for all. */
  let pending: number[] | undefined;
  const attempt = async (): Promise<void> => {
    const sent = pending;
    const outcomes = await send(cluster, sent ? actions.pick(sent) : actions, options);
    let last: Omit<Rejection, 'at'> | undefined;
    pending = [];
    for (const [place, outcome] of outcomes?.entries() ?? []) {
      if (!outcome.error) continue;
      const at = sent?.[place] ?? place;
      const refusal = { status: outcome.status, type: outcome.error.type, reason: reasonOf(outcome.error) };
      if (mayPass(outcome)) {
        pending.push(at);
        last = refusal;
      } else rejections.push({ at, ...refusal });
    }
    if (last)
      throw failure(`${pending.length} actions were put off: ${last.reason}`, { type: last.type, passing: true });
  };
  if (actions.length > 0) await cluster.retrying(attempt, options);
  return rejections.sort((left, right) => left.at - right.at);
}
