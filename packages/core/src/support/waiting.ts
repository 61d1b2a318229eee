import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';

/** Ends early, without an error, when the signal fires. */
export function pause(waitMs: number, signal: AbortSignal): Promise<void> {
  // Even with no wait, timers get their turn: in memory, a busy loop would starve the heartbeats.
  return waitMs <= 0 ? nextTurn() : sleep(waitMs, undefined, { signal }).catch(() => {});
}

/** Calls the listener when the signal fires, or at once if it has. The function returned calls that off. */
export function onAbort(signal: AbortSignal, listener: () => void): () => void {
  if (signal.aborted) listener();
  else signal.addEventListener('abort', listener, { once: true });
  return (): void => signal.removeEventListener('abort', listener);
}

/** Settles as `work` does, or gives `undefined` after `waitMs` while it goes on. Its timer keeps no process alive. */
export function atMost<Result>(waitMs: number, work: Promise<Result>): Promise<Result | undefined> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, waitMs, undefined).unref();
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** Settles as `work` does, or rejects after `timeoutMs`. */
export function within<Result>(timeoutMs: number, work: Promise<Result>, what: string = 'no answer'): Promise<Result> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(`${what} within ${timeoutMs} ms`)), timeoutMs);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** Ends at the timeout or the signal. The work is told through a signal of its own, but need not heed it. */
export async function cancelledAfter<Result>(
  timeoutMs: number,
  work: (signal: AbortSignal) => Result | Promise<Result>,
  signal?: AbortSignal,
): Promise<Result> {
  signal?.throwIfAborted();
  const over = new AbortController();
  let forget: (() => void) | undefined;
  const working = new Promise<Result>((resolve, reject) => {
    forget = signal && onAbort(signal, () => reject(signal.reason));
    Promise.resolve(work(over.signal)).then(resolve, reject);
  });
  try {
    return await within(timeoutMs, working);
  } catch (error) {
    over.abort(error);
    throw error;
  } finally {
    forget?.();
  }
}

/** As `Promise.all`, but throws only once none is under way. */
export async function allEnded<const Works extends readonly unknown[]>(
  works: Works,
): Promise<{ -readonly [Index in keyof Works]: Awaited<Works[Index]> }> {
  await Promise.allSettled(works);
  return Promise.all(works);
}
