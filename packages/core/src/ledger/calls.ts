import { KucunError } from '../support/errors.ts';

/** Counts a ledger's unanswered calls, so that closing can refuse new ones and wait for the rest. */
export class Calls {
  closed = false;
  #open = 0;
  #drained: (() => void) | undefined;

  async run<Result>(work: () => Promise<Result>): Promise<Result> {
    if (this.closed) throw new KucunError('CLOSED', 'This ledger is closed. Create another one.');
    this.#open++;
    try {
      return await work();
    } finally {
      if (--this.#open === 0) this.#drained?.();
    }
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
