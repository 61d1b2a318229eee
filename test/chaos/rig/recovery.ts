import { setTimeout as sleep } from 'node:timers/promises';
import type { Book } from '../checker/evidence.ts';
import { CANARY_SKU, LOCATIONS, type Platform, SHOPS } from '../shop/plan.ts';
import type { Rig } from './rig.ts';
import { cacheShards } from './witness.ts';

export const MEASURES = ['commands', 'flash', 'cache', 'index', 'shelves'] as const;
export type Measure = (typeof MEASURES)[number];
/** From a fault's end, in milliseconds. `Infinity` is written as `null`. */
export type Recovery = Partial<Record<Measure, number>>;

const PATIENCE_MS = 90_000;
const POLL_MS = 100;

/** Times how long after a fault every process sells again, and every copy shows a change that is made then. */
export class Stopwatch {
  readonly #rig: Rig;
  #changes = 0;

  constructor(rig: Rig) {
    this.#rig = rig;
  }

  async time(measures: readonly Measure[]): Promise<Recovery> {
    const { members } = this.#rig;
    const startedAt = Date.now();
    const deadline = startedAt + PATIENCE_MS;
    const changing = this.#changeCanary();
    const shown = async (read: () => Promise<number>): Promise<void> => {
      const quantity = await changing;
      while (Date.now() < deadline && !((await read().catch(() => 0)) >= quantity)) await sleep(POLL_MS);
    };
    const selling = (book: Book): Promise<unknown> => Promise.all(members.map((member) => member.ask('sell', book)));
    const waits: Record<Measure, () => Promise<unknown>> = {
      commands: () => selling('default'),
      flash: () => selling('flash'),
      cache: () =>
        shown(() => this.#cached()).then(() => Promise.all(members.map((member) => member.ask('readFromRedis')))),
      index: () => shown(() => this.#indexed()),
      shelves: () => shown(async () => this.#shelved()),
    };
    const times = measures.map(async (measure) => {
      await Promise.race([waits[measure](), sleep(PATIENCE_MS, undefined, { ref: false })]);
      return [measure, Date.now() < deadline ? Date.now() - startedAt : Infinity];
    });
    return Object.fromEntries((await Promise.all([...times, changing.then(() => [])])).slice(0, -1));
  }

  /** Written straight to MySQL, so that only the journal can bring it to the copies. */
  async #changeCanary(): Promise<number> {
    const { callers } = this.#rig;
    const receipt = { kind: 'receive', id: `canary-${++this.#changes}`, lines: [{ sku: CANARY_SKU, quantity: 1 }] };
    const receive = async (book: Book, location: string): Promise<void> => {
      while (!(await callers[book].send({ ...receipt, location })));
    };
    const receipts = Object.values(SHOPS).map((location) => receive('default', location));
    await Promise.all([...receipts, receive('flash', LOCATIONS.flash[0] as string)]);
    return this.#changes;
  }

  async #cached(): Promise<number> {
    const reads = (await cacheShards(this.#rig)).map((key) =>
      this.#rig.parts.redis.hget(key, `|${SHOPS.jd}|${CANARY_SKU}`),
    );
    const cached = (await Promise.all(reads)).find(Boolean);
    // A level that the cache lacks is read from the record.
    return cached ? Number(cached.split(',')[1]) / 1000 : Infinity;
  }

  async #indexed(): Promise<number> {
    const { urls, name } = this.#rig.posting;
    const reply = await fetch(
      `${urls.search}/${name}_levels/_source/${encodeURIComponent(`|${SHOPS.jd}|${CANARY_SKU}`)}`,
    );
    return ((await reply.json()) as { onHand: number }).onHand;
  }

  #shelved(): number {
    const stockOn = (platform: Platform): number =>
      this.#rig.simulators[platform].stock(SHOPS[platform], CANARY_SKU) ?? 0;
    return Math.min(...(Object.keys(SHOPS) as Platform[]).map(stockOn));
  }
}
