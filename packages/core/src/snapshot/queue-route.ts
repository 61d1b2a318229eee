import type { GroupName, Queue, QueueBatch } from '../queue/port.ts';
import { isKucunError, KucunError } from '../support/errors.ts';
import { chunks } from '../support/pages.ts';
import { pause } from '../support/waiting.ts';
import type { Context } from './options.ts';
import type { RunName } from './port.ts';
import { rowCount, type StockRow, type Tally } from './rows.ts';

/** With the longest keys, a message stays under Kafka's megabyte. */
const ROWS_IN_A_MESSAGE = 250;
const COUNT_EVERY_MS = 1000;
const POLL_MS = 20;

interface RowsMessage extends RunName {
  readonly rows: readonly StockRow[];
}

/** Rows on their way through the queue. All runs share one topic, and any process writes any run's rows. */
export class QueueRoute {
  readonly #context: Context;
  readonly #queue: Queue;
  readonly #name: GroupName;
  #sent = 0;

  constructor(context: Context, queue: Queue) {
    this.#context = context;
    this.#queue = queue;
    this.#name = { topic: `kucun.${context.name}`, group: `kucun.${context.name}.writers` };
  }

  send({ date, run }: RunName, rows: readonly StockRow[], signal: AbortSignal): Promise<void> {
    const messages = chunks(rows, ROWS_IN_A_MESSAGE).map((some) => ({
      key: String(this.#sent++),
      value: JSON.stringify({ date, run, rows: some } satisfies RowsMessage),
    }));
    return this.#queue.publish(this.#name.topic, messages, { signal, waitMs: this.#context.silenceMs });
  }

  /** Writes rows until the signal fires. */
  consume(signal: AbortSignal): Promise<void> {
    const { pageSize, writeConcurrency, report } = this.#context;
    return this.#queue.consume({
      ...this.#name,
      signal,
      batchSizeMax: Math.ceil(pageSize / ROWS_IN_A_MESSAGE),
      concurrency: writeConcurrency,
      handle: (batch) => this.#write(batch),
      onError: (error) => report('writing snapshot rows from the queue', error),
    });
  }

  /** Waits until the run has its rows or the queue has no more to give, and fails if nothing moves. */
  async drain(name: RunName, rows: number, signal: AbortSignal, onCount: (tally: Tally) => void): Promise<void> {
    const { snapshots, silenceMs } = this.#context;
    let [backlog, movedAt, countedAt] = [-1, 0, performance.now()];
    for (;;) {
      const left = await this.#queue.backlog(this.#name);
      if (left === 0) return;
      const now = performance.now();
      if (left !== backlog) [backlog, movedAt] = [left, now];
      if (now - movedAt > silenceMs)
        throw new KucunError('UNAVAILABLE', `No rows have left the queue for ${silenceMs} ms.`);
      // Other runs may keep the topic from ever being empty.
      if (now - countedAt > COUNT_EVERY_MS) {
        const tally = await snapshots.tally(name);
        onCount(tally);
        if (rowCount(tally) >= rows) return;
        countedAt = performance.now();
      }
      await pause(POLL_MS, signal);
      signal.throwIfAborted();
    }
  }

  async #write({ messages, signal }: QueueBatch): Promise<void> {
    const runs = new Map<string, RunName & { rows: StockRow[] }>();
    for (const { value } of messages) {
      const { date, run, rows } = JSON.parse(value) as RowsMessage;
      if (!runs.has(run)) runs.set(run, { date, run, rows: [] });
      runs.get(run)?.rows.push(...rows);
    }
    for (const { rows, ...name } of runs.values()) {
      await this.#context.snapshots.write(name, rows, signal).catch((error: unknown) => {
        if (!isKucunError(error, 'INVALID_INPUT')) throw error;
        // They would block the topic for good. Their run fails its validation.
        this.#context.report(`writing rows of the snapshot of ${name.date}`, error);
      });
    }
  }
}
