import { setTimeout as sleep } from 'node:timers/promises';
import { KucunError } from './errors.ts';

interface Waiting<Request, Reply> {
  readonly request: Request;
  readonly resolve: (reply: Reply) => void;
  readonly reject: (error: unknown) => void;
}

export interface BatcherLimits<Request> {
  readonly batchSizeMax: number;
  readonly queueSizeMax: number;
  /** How much of `batchSizeMax` a request takes. Default 1. A heavier one goes alone. */
  readonly sizeOf?: (request: Request) => number;
  /** How long a batch waits for more calls, where callers need a round trip to come back. Default: not at all. */
  readonly gatherMs?: number;
}

/**
 * Gathers the calls that arrive while a batch is under way into the next one. By default a lone caller waits for no timer.
 * A call never joins a batch that has started, so its reply is never older than the call.
 */
export class Batcher<Request, Reply> {
  readonly #send: (requests: Request[]) => Promise<readonly Reply[]>;
  readonly #limits: BatcherLimits<Request>;
  readonly #queue: Waiting<Request, Reply>[] = [];
  #running = false;

  constructor(send: (requests: Request[]) => Promise<readonly Reply[]>, limits: BatcherLimits<Request>) {
    this.#send = send;
    this.#limits = limits;
  }

  call(request: Request): Promise<Reply> {
    return new Promise((resolve, reject) => {
      if (this.#queue.length >= this.#limits.queueSizeMax) throw overloaded(this.#limits.queueSizeMax);
      this.#queue.push({ request, resolve, reject });
      this.#wake();
    });
  }

  #wake(): void {
    if (this.#running || this.#queue.length === 0) return;
    this.#running = true;
    const { gatherMs } = this.#limits;
    void (gatherMs ? sleep(gatherMs) : afterMicrotasks()).then(() => this.#run());
  }

  #take(): Waiting<Request, Reply>[] {
    const { batchSizeMax, sizeOf } = this.#limits;
    if (!sizeOf) return this.#queue.splice(0, batchSizeMax);
    let size = 0;
    const fitting = this.#queue.findIndex(({ request }) => {
      size += sizeOf(request);
      return size > batchSizeMax;
    });
    return this.#queue.splice(0, fitting < 0 ? Infinity : Math.max(fitting, 1));
  }

  async #run(): Promise<void> {
    const batch = this.#take();
    try {
      const replies = await this.#send(batch.map(({ request }) => request));
      for (const [index, { resolve }] of batch.entries()) resolve(replies[index] as Reply);
    } catch (error) {
      // Those behind have waited through this failure; making each batch fail in turn would multiply their wait.
      for (const { reject } of [...batch, ...this.#queue.splice(0)]) reject(error);
    }
    this.#running = false;
    this.#wake();
  }
}

/** A batcher for work that has no reply: one run serves all who asked while the one before was under way. */
export function sharedRuns<Request = void>(
  run: (requests: Request[]) => Promise<void>,
  gatherMs?: number,
): Batcher<Request, void> {
  const send = async (requests: Request[]): Promise<never[]> => {
    await run(requests);
    return [];
  };
  return new Batcher<Request, void>(send, { batchSizeMax: Infinity, queueSizeMax: Infinity, gatherMs });
}

/** Resolves once the callers that were just answered have had their turn to call again. */
export async function afterMicrotasks(): Promise<void> {
  // A tick queued from a microtask runs only when no microtask is left.
  await undefined;
  await new Promise((resolve) => process.nextTick(resolve));
}

export function overloaded(queueSizeMax: number): KucunError {
  return new KucunError(
    'OVERLOADED',
    `${queueSizeMax} calls are already waiting. Nothing was written; slow down and send this one again.`,
  );
}
