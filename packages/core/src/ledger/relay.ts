import { parseRecordKey } from '../store/keys.ts';
import type { LedgerStore, StoredRecord } from '../store/port.ts';
import { isHandedOver } from '../store/record-port.ts';
import { isKucunError } from '../support/errors.ts';
import { atMost } from '../support/waiting.ts';
import { inTray, TRAYS } from './trays.ts';

const PASS_INTERVAL_MS = 400;
/** How long a caller waits for the other location, before leaving the step to the relay. */
const PATIENCE_MS = 2000;
const UNDER_WAY_MAX = 1000;

/** What is left of a step that spans locations. Any process may do it, any number of times. */
export interface Errand {
  /** Errands with one destination fail together. */
  readonly destination: string;
  run(): Promise<unknown>;
  /** Takes the record out of the tray, if `run` does not. No caller waits for it. */
  afterwards?(): Promise<unknown>;
}

/** Finishes steps whose records are in the `unfinished` tray, so that none depends on its caller staying alive. */
export class Relay {
  readonly #planners: Map<string, (record: StoredRecord) => Errand> = new Map();
  readonly #report: (error: unknown) => void;
  readonly #underWay: Map<string, Promise<unknown>> = new Map();
  readonly #loads: Map<string, number> = new Map();
  /** Destinations whose last errand failed, and whether that was an outage. */
  readonly #failures: Map<string, boolean> = new Map();
  readonly #passes: Map<LedgerStore, { at: number; seen: ReadonlySet<string> }> = new Map();

  constructor(report: (error: unknown) => void) {
    this.#report = report;
  }

  serve(kind: string, plan: (record: StoredRecord) => Errand): void {
    this.#planners.set(kind, plan);
  }

  /** Starts an errand for the caller who made it necessary. Never fails, and does not wait for a destination that is down. */
  async hurry(record: StoredRecord, errand: Errand): Promise<void> {
    if (!this.#failures.get(errand.destination)) await atMost(PATIENCE_MS, this.#start(record.key, errand));
  }

  /** Starts what was in a store's tray at the last pass too. The rest is probably in its caller's hands. */
  async pass(store: LedgerStore): Promise<void> {
    const last = this.#passes.get(store);
    if (last && performance.now() - last.at < PASS_INTERVAL_MS) return;
    const seen = new Set<string>();
    for await (const page of inTray(store, TRAYS.unfinished)) {
      for (const record of page) {
        seen.add(record.key);
        if (!last || last.seen.has(record.key)) this.#resume(record);
      }
    }
    this.#passes.set(store, { at: performance.now(), seen });
  }

  async stop(): Promise<void> {
    while (this.#underWay.size > 0) await Promise.all(this.#underWay.values());
  }

  #resume(record: StoredRecord): void {
    if (this.#underWay.has(record.key)) return;
    const errand = this.#planners.get(parseRecordKey(record.key).kind)?.(record);
    if (!errand) return;
    const loadMax = this.#failures.get(errand.destination) ? 1 : UNDER_WAY_MAX;
    if ((this.#loads.get(errand.destination) ?? 0) < loadMax) void this.#start(record.key, errand);
  }

  #start(key: string, { destination, run, afterwards }: Errand): Promise<unknown> {
    const earlier = this.#underWay.get(key);
    if (earlier) return earlier;
    this.#addLoad(destination, 1);
    const running = run();
    const whole = running
      .then(afterwards)
      .then(
        () => this.#failures.delete(destination),
        (error: unknown) => this.#failed(destination, error),
      )
      .finally(() => {
        this.#underWay.delete(key);
        this.#addLoad(destination, -1);
      });
    this.#underWay.set(key, whole);
    return running.catch(() => whole);
  }

  #addLoad(destination: string, change: number): void {
    const load = (this.#loads.get(destination) ?? 0) + change;
    if (load === 0) this.#loads.delete(destination);
    else this.#loads.set(destination, load);
  }

  /** Reports an outage once. A location that Redis decides for is left to the processes that use Redis. */
  #failed(destination: string, error: unknown): void {
    if (!this.#failures.has(destination) && !isHandedOver(error)) this.#report(error);
    this.#failures.set(destination, !isKucunError(error, 'INVALID_INPUT'));
  }
}
