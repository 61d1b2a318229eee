import { chunks } from '@kucun/core/adapter';
import type { Context } from './context.ts';
import { KEYS_PER_SELECT } from './state.ts';

const POLL_MS = 20;
/** Looking for rollbacks costs more, and only frees memory. */
const ROLLBACK_CHECK_EVERY = 50;

/** Learns that a host has committed from its journal batch becoming visible, since no driver tells. */
export class CommitWatch {
  readonly #context: Context;
  readonly #waiting: Map<number, () => void> = new Map();
  #timer: NodeJS.Timeout | undefined;
  #polls = 0;
  #failing = false;

  constructor(context: Context) {
    this.#context = context;
  }

  add(batch: number, committed: () => void): void {
    this.#waiting.set(batch, committed);
    this.#schedule();
  }

  /** A last look, for a host that commits and closes at once. */
  async close(): Promise<void> {
    await this.#poll();
    this.#waiting.clear();
  }

  #schedule(): void {
    if (this.#timer || this.#waiting.size === 0) return;
    this.#timer = setTimeout(async () => {
      await this.#poll();
      this.#timer = undefined;
      this.#schedule();
    }, POLL_MS).unref();
  }

  async #poll(): Promise<void> {
    if (this.#context.database.ended) this.#waiting.clear();
    const checksRollbacks = ++this.#polls % ROLLBACK_CHECK_EVERY === 0;
    try {
      for (const batches of chunks([...this.#waiting.keys()], KEYS_PER_SELECT)) {
        // Read before the committed ones, so that a commit in between is not taken for a rollback.
        const written = checksRollbacks ? await this.#written(batches) : new Set(batches);
        const committed = new Set((await this.#context.pooled.select(this.#select(batches))).map(Number));
        for (const batch of batches) {
          if (committed.has(batch)) this.#waiting.get(batch)?.();
          if (committed.has(batch) || !written.has(batch)) this.#waiting.delete(batch);
        }
      }
      this.#failing = false;
    } catch (error) {
      if (!this.#failing) this.#context.report("watching for a transaction's commit", error);
      this.#failing = true;
    }
  }

  /** The batches that are committed or still open. */
  #written(batches: readonly number[]): Promise<Set<number>> {
    return this.#context.database.withConnection(async (connection) => {
      // Holds for the next statement only.
      await connection.run('SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED');
      return new Set((await connection.rows(this.#select(batches))).map(([batch]) => Number(batch)));
    });
  }

  #select(batches: readonly number[]): string {
    return `SELECT batch FROM ${this.#context.tables.journal} WHERE batch IN (${batches.join()})`;
  }
}
