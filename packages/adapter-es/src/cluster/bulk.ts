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

const OUTCOMES_ONLY = 'errors,items.*.status,items.*.error';

/** A block, as on a full disk or a closed index, is no fault of the action's. */
function mayPass({ status, error }: Outcome): boolean {
  return isPassing(status) || error?.type === 'cluster_block_exception' || error?.type === 'index_closed_exception';
}

/** The outcome of each action, in order, or undefined if none failed. A request that is too large is halved. */
async function send(
  cluster: Cluster,
  actions: readonly string[],
  options: BulkOptions,
): Promise<Outcome[] | undefined> {
  const { index, query, signal, timeoutMs } = options;
  const path = index === undefined ? '/_bulk' : `/${index}/_bulk`;
  const lines = Buffer.from(actions.join(''));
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
    for (const half of [actions.slice(0, actions.length >> 1), actions.slice(actions.length >> 1)]) {
      outcomes.push((await send(cluster, half, options)) ?? half.map(() => ({ status: 200 })));
    }
    return outcomes.flat();
  }
}

/**
 * Resolves once each action is either done or rejected for good, and throws if some are neither after the retries.
 * An action is its one or two lines of JSON, each with its line break. It may be sent again, and after a later one, so
 * actions on one document need external versions.
 */
export async function bulk(
  cluster: Cluster,
  actions: readonly string[],
  options: BulkOptions = {},
): Promise<Rejection[]> {
  const rejections: Rejection[] = [];
  let pending = Array.from(actions.keys());
  const attempt = async (): Promise<void> => {
    const sent = pending;
    const outcomes = await send(
      cluster,
      sent.length === actions.length ? actions : sent.map((at) => actions[at] as string),
      options,
    );
    let last: Omit<Rejection, 'at'> | undefined;
    pending = [];
    for (const [place, outcome] of outcomes?.entries() ?? []) {
      if (!outcome.error) continue;
      const at = sent[place] as number;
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
