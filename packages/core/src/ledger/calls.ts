import { isKucunError, KucunError } from '../support/errors.ts';

/**
 * Called as a command begins, in its caller's context. What it returns is told the outcome: `ok`, `replayed`, a refusal's
 * reason or an error's code.
 */
export type CommandObserver = (command: string) => (outcome: string, error?: unknown) => void;

interface Answered {
  readonly ok: boolean;
  readonly replayed?: boolean;
  readonly reason?: string;
}

/** Measuring a command must never fail it. */
function quietly<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

/** Counts a ledger's unanswered calls, so that closing can refuse new ones and wait for the rest. */
export class Calls {
  closed = false;
  readonly observers: Set<CommandObserver> = new Set();
  #open = 0;
  #drained: (() => void) | undefined;

  run<Result>(work: () => Promise<Result>): Promise<Result> {
    if (!this.closed) return this.count(work);
    return Promise.reject(new KucunError('CLOSED', 'This ledger is closed. Create another one.'));
  }

  /** Closing waits for this work too, but does not refuse it. */
  async count<Result>(work: () => Promise<Result>): Promise<Result> {
    this.#open++;
    try {
      return await work();
    } finally {
      if (--this.#open === 0) this.#drained?.();
    }
  }

  command<Answer extends Answered>(name: string, work: () => Promise<Answer>): Promise<Answer> {
    if (this.observers.size === 0) return this.run(work);
    const finishers = Array.from(this.observers, (observer) => quietly(() => observer(name)));
    const finish = (outcome: string, error?: unknown): void => {
      for (const finisher of finishers) quietly(() => finisher?.(outcome, error));
    };
    const answering = this.run(work);
    answering.then(
      ({ ok, replayed, reason }) => finish(ok ? (replayed ? 'replayed' : 'ok') : String(reason)),
      (error: unknown) => finish(isKucunError(error) ? error.code : 'ERROR', error),
    );
    return answering;
  }

  async *iterate<Row>(source: () => AsyncIterable<Row>): AsyncGenerator<Row> {
    const rows = await this.run(async () => source()[Symbol.asyncIterator]());
    for (;;) {
      const next = await this.run(() => rows.next());
      if (next.done) return;
      yield next.value;
    }
  }

  async close(): Promise<void> {
    this.closed = true;
    if (this.#open === 0) return;
    await new Promise<void>((resolve) => {
      this.#drained = resolve;
    });
  }
}
