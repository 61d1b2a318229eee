import { KucunError } from './errors.ts';

interface Waiting<Request, Reply> {
  readonly request: Request;
  readonly resolve: (reply: Reply) => void;
  readonly reject: (error: unknown) => void;
}

export interface BatcherLimits {
  readonly batchSizeMax: number;
  readonly queueSizeMax: number;
}

/**
 * Gathers the calls that arrive while a batch is under way into the next one. A lone caller waits for no timer.
 * A call never joins a batch that has started, so its reply is never older than the call.
 */
export class Batcher<Request, Reply> {
  readonly #send: (requests: Request[]) => Promise<readonly Reply[]>;
  readonly #limits: BatcherLimits;
  readonly #queue: Waiting<Request, Reply>[] = [];
  #running = false;

  constructor(send: (requests: Request[]) => Promise<readonly Reply[]>, limits: BatcherLimits) {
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
    void afterMicrotasks().then(() => this.#run());
  }

  async #run(): Promise<void> {
    const batch = this.#queue.splice(0, this.#limits.batchSizeMax);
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
