import { setImmediate as nextTurn } from 'node:timers/promises';
import * as input from '../ledger/input.ts';
import type { Entry } from '../ledger/readings.ts';
import { covers } from '../routing/routed-cursor.ts';
import { isKucunError } from '../support/errors.ts';
import { chunks, groupBy } from '../support/pages.ts';
import { type Context, repeat } from './context.ts';
import type { Links } from './links.ts';
import { forgotten, type Slot, touched } from './slot.ts';
import { jsonCodec, nameOf, PAGE_SIZE, prefixOf, type Stamped, Table } from './table.ts';
import { Valuer } from './valuer.ts';

const POLL_MS = 40;
/** A turn is several round trips however much it reads, and a backlog coalesces. */
const ENTRIES_PER_TURN = 5000;
const REGISTER_EVERY_MS = 60_000;
const PLACE_KEY = nameOf('journal');

/** Kept in the sync store, and not beside the journal: it must stay put if the ledger's database goes back in time. */
export interface JournalPlace extends Stamped {
  readonly cursor: string;
  /** Every change before this time has been queued. */
  readonly caughtUpAt: number;
}

/** Turns the journal into queued slots. Its place is saved only behind what is queued, so no change is lost. */
export class Follower {
  isCatchingUp = false;
  readonly #context: Context;
  readonly #valuer: Valuer;
  readonly #links: Links;
  readonly #places: Table<JournalPlace>;
  #cursor = '';
  #caughtUpAt = 0;
  #registerAt = 0;

  constructor(context: Context, valuer: Valuer, links: Links) {
    this.#context = context;
    this.#valuer = valuer;
    this.#links = links;
    this.#places = new Table(context.settings.store, jsonCodec());
  }

  /** A first start needs none of the journal's past, because each link is queued when it is made. */
  async prepare(): Promise<JournalPlace> {
    const saved = await this.#places.get(PLACE_KEY);
    if (saved) return saved;
    const cursor = await this.#context.settings.ledger.journal.head();
    await this.#places.change([PLACE_KEY], (place, key) =>
      place ? undefined : { key, stamp: 0, cursor, caughtUpAt: 0 },
    );
    return this.prepare();
  }

  /**
   * When the oldest change that is not yet queued was made; `undefined` if there is none. With `head`, those behind
   * that cursor do not count: under a steady stream there are always some.
   */
  async oldestUnqueuedAt(head?: string): Promise<number | undefined> {
    const place = await this.#places.get(PLACE_KEY);
    if (!place) return undefined;
    try {
      const { entries } = await this.#context.settings.ledger.journal.read({ after: place.cursor, limit: 1 });
      return head !== undefined && covers(place.cursor, head) ? undefined : entries[0]?.at;
    } catch (error) {
      if (!isKucunError(error, 'JOURNAL_REWOUND')) throw error;
      return place.caughtUpAt;
    }
  }

  async begin(): Promise<void> {
    ({ cursor: this.#cursor, caughtUpAt: this.#caughtUpAt } = await this.prepare());
    this.#valuer.forget();
    this.#registerAt = 0;
  }

  run(signal: AbortSignal): Promise<void> {
    const turn = async (): Promise<number> => {
      try {
        return await this.#turn();
      } catch (error) {
        this.isCatchingUp = false;
        if (!isKucunError(error, 'JOURNAL_REWOUND')) throw error;
        await this.#startAgain(signal);
        return 0;
      }
    };
    return repeat(this.#context, 'following the journal', signal, turn);
  }

  async #turn(): Promise<number> {
    const askedAt = await this.#context.now();
    const { journal } = this.#context.settings.ledger;
    const { entries, cursor } = await journal.read({ after: this.#cursor, limit: ENTRIES_PER_TURN });
    this.isCatchingUp = entries.length > 0;
    if (entries.length === 0) this.#caughtUpAt = askedAt;
    else await this.#queue(entries);
    if (cursor !== this.#cursor) await this.#save(cursor);
    await this.#register();
    // Under a steady stream the journal is never empty, and a short page is as good.
    this.isCatchingUp = entries.length >= PAGE_SIZE / 2;
    return entries.length > 0 ? 0 : POLL_MS;
  }

  async #save(cursor: string): Promise<void> {
    await this.#places.change([PLACE_KEY], (_, key) => ({ key, stamp: 0, cursor, caughtUpAt: this.#caughtUpAt }));
    this.#cursor = cursor;
  }

  /** So that the journal is not archived past this place. */
  async #register(): Promise<void> {
    const { ledger, name, store } = this.#context.settings;
    if (performance.now() < this.#registerAt || store.volatile) return;
    await ledger.journal.reader(`sync ${name}`).save(this.#cursor);
    this.#registerAt = performance.now() + REGISTER_EVERY_MS;
  }

  async #queue(entries: readonly Entry[]): Promise<void> {
    const recipes = entries.filter(({ kind }) => kind === 'kit');
    if (recipes.length > 0 || entries.some(({ kind }) => kind === 'rebuild')) this.#valuer.forget();
    const kits = await this.#valuer.kits.get();
    const bySource = new Map<string, Entry[]>();
    const add = (source: string, entry: Entry): unknown =>
      bySource.get(source)?.push(entry) ?? bySource.set(source, [entry]);
    for (const entry of entries) {
      this.#valuer.holds.note(entry);
      const { owner, location } = entry;
      for (const { sku, grade, type, status } of entry.changes) {
        for (const source of Valuer.dependents(kits, { owner, location, sku, grade, type, status })) add(source, entry);
      }
    }
    for (const sources of chunks([...bySource.keys()], PAGE_SIZE)) await this.#mark(sources, bySource);
    if (recipes.length > 0) await this.#queueKits(recipes);
  }

  /** A recipe holds at every location of its owner, so a backlog of them names millions of levels: a page at a time. */
  async #queueKits(recipes: readonly Entry[]): Promise<void> {
    const byOwner = groupBy(recipes, ({ owner }) => owner);
    const shops = await this.#links.shops();
    const places = new Map(shops.map((shop) => [nameOf(shop.owner, shop.location), shop]));
    const sources: string[] = [];
    for (const { owner, location } of places.values()) {
      for (const sku of new Set(byOwner.get(owner)?.map(({ id }) => id))) {
        if (sources.push(input.level({ owner, location, sku })) < PAGE_SIZE) continue;
        await this.#mark(sources.splice(0));
        // In memory nothing here waits, and the lease's heartbeat needs its turn.
        await nextTurn();
      }
    }
    await this.#mark(sources);
  }

  async #mark(sources: readonly string[], bySource?: ReadonlyMap<string, readonly Entry[]>): Promise<void> {
    const slots = await this.#context.slots.following(sources);
    const entriesOf = ({ source = '' }: Slot): readonly Entry[] => bySource?.get(source) ?? [];
    const channels = new Map<Entry, string | undefined>();
    const findChannel = async (entry: Entry): Promise<unknown> => {
      const { channel, reservation } = entry;
      return channels.set(entry, channel ?? (reservation && (await this.#valuer.holds.channelOf(entry, reservation))));
    };
    await Promise.all([...new Set(slots.flatMap(entriesOf))].map(findChannel));
    const now = await this.#context.now();
    await this.#context.slots.update(slots, (slot) => {
      if (slot.source === undefined) return undefined;
      // The platform has moved its own shelf for its own order.
      const isOwn = entriesOf(slot).some((entry) => channels.get(entry) === slot.platform);
      return (isOwn ? forgotten : touched)(slot, 'fresh', now);
    });
  }

  /** Any level may now differ from what was pushed. What the platforms have is still known, so only differences are sent. */
  async #startAgain(signal: AbortSignal): Promise<void> {
    const { slots, settings, alert } = this.#context;
    const head = await settings.ledger.journal.head();
    const message = "The ledger's journal has gone back in time. Every link is compared with the ledger again.";
    alert({ kind: 'journal-rewound', message });
    this.#valuer.forget();
    for await (const page of slots.scan(prefixOf('item'))) {
      signal.throwIfAborted();
      const now = await this.#context.now();
      await slots.update(page, (slot) => (slot.source === undefined ? undefined : touched(slot, 'bulk', now)));
    }
    await this.#save(head);
  }
}
