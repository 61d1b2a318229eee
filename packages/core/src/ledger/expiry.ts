import type { LedgerStore, Operation, StoredRecord } from '../store/port.ts';
import { isHandedOver } from '../store/record-port.ts';
import { Batcher } from '../support/batcher.ts';
import { groupBy, pages } from '../support/pages.ts';
import { atMost } from '../support/waiting.ts';
import type { HostTransaction } from './commands.ts';
import { heldLines } from './hold.ts';
import { expire } from './sale-operations.ts';

const SWEEP_INTERVAL_MS = 250;
/** A read that comes this long after the last sweep waits for another. */
const SWEEP_STALE_MS = 750;
/** A hold whose level a host keeps locked must not keep the others from expiring. */
const SWEEP_PATIENCE_MS = 200;
const PAGE_SIZE = 1000;
const UNDER_WAY_MAX = 10_000;

export type Apply = (operation: Operation, transaction?: HostTransaction) => Promise<unknown>;

/** Ends holds that are due: on a timer that keeps no process alive, and at once where an answer depends on it. */
export class Expiry {
  readonly #store: LedgerStore;
  readonly #apply: Apply;
  readonly #report: (error: unknown) => void;
  readonly #afterSweep: () => Promise<void>;
  readonly #timer: NodeJS.Timeout;
  readonly #underWay: Map<string, Promise<unknown>> = new Map();
  readonly #blockers: Batcher<readonly string[], StoredRecord[]>;
  #sweep: Promise<void> | undefined;
  #sweptAt = -Infinity;
  #failing = false;
  #stopped = false;

  constructor(store: LedgerStore, apply: Apply, report: (error: unknown) => void, afterSweep: () => Promise<void>) {
    this.#afterSweep = afterSweep;
    this.#store = store;
    this.#apply = apply;
    this.#report = report;
    this.#blockers = new Batcher((requests) => this.#dueOn(requests), {
      batchSizeMax: Infinity,
      queueSizeMax: Infinity,
    });
    this.#timer = setInterval(() => void this.#sweepOnce(), SWEEP_INTERVAL_MS).unref();
  }

  /** What a read waits for, if it might otherwise show a hold that is long due, as in a process just started. */
  beforeRead(): Promise<unknown> | undefined {
    if (this.#store.hasDue) return this.#store.hasDue() ? this.#sweepOnce().then(() => this.#sweepOnce()) : undefined;
    if (this.#failing || performance.now() - this.#sweptAt < SWEEP_STALE_MS) return undefined;
    return atMost(SWEEP_STALE_MS, this.#sweepOnce());
  }

  /** Ends every due hold on these levels. In a host's transaction it uses that, which may have locked them. */
  async free(levels: readonly string[], transaction: HostTransaction | undefined): Promise<void> {
    if (!transaction) {
      const records = await this.#blockers.call(levels);
      await Promise.all(records.map((record) => this.#expire(record)));
      return;
    }
    const [records = []] = await this.#dueOn([levels], transaction);
    for (const record of records) await this.#apply(expire(record), transaction);
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    clearInterval(this.#timer);
    await this.#sweep;
    await Promise.allSettled(this.#underWay.values());
  }

  #due(transaction?: HostTransaction): AsyncIterable<readonly StoredRecord[]> {
    return pages<StoredRecord>(PAGE_SIZE, (after, limit) => this.#store.dueRecords({ after, limit }, transaction));
  }

  /** For each list of levels, the due holds on them. */
  async #dueOn(requests: (readonly string[])[], transaction?: HostTransaction): Promise<StoredRecord[][]> {
    const wanted = new Set(requests.flat());
    const found: { key: string; record: StoredRecord }[] = [];
    for await (const page of this.#due(transaction)) {
      for (const record of page) {
        for (const { key } of heldLines(record)) if (wanted.has(key)) found.push({ key, record });
      }
    }
    const byLevel = groupBy(found, ({ key }) => key);
    return requests.map((levels) => [
      ...new Set(levels.flatMap((key) => byLevel.get(key) ?? []).map(({ record }) => record)),
    ]);
  }

  #expire(record: StoredRecord): Promise<unknown> {
    const name = `${record.version}|${record.key}`;
    let expiring = this.#underWay.get(name);
    if (!expiring) {
      expiring = this.#apply(expire(record)).finally(() => this.#underWay.delete(name));
      this.#underWay.set(name, expiring);
    }
    return expiring;
  }

  #sweepOnce(): Promise<void> {
    this.#sweep ??= this.#sweepAll()
      .catch((error: unknown) => this.#failed(error))
      .finally(() => {
        this.#sweep = undefined;
      });
    return this.#sweep;
  }

  async #sweepAll(): Promise<void> {
    for await (const page of this.#due()) {
      if (this.#stopped || this.#underWay.size > UNDER_WAY_MAX) return;
      const expiring = page.map((record) => this.#expire(record).catch((error: unknown) => this.#failed(error)));
      await atMost(SWEEP_PATIENCE_MS, Promise.all(expiring));
    }
    if (!this.#stopped) await this.#afterSweep();
    this.#sweptAt = performance.now();
    this.#failing = false;
  }

  /** Reports an outage once, not four times a second. */
  #failed(error: unknown): void {
    // The processes that decide through Redis end that location's holds.
    if (isHandedOver(error)) return;
    if (!this.#failing && !this.#stopped) this.#report(error);
    this.#failing = true;
  }
}
