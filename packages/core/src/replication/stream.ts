import { setTimeout as sleep } from 'node:timers/promises';
import { Bell } from './bell.ts';
import { type Entry, entriesOf } from './entries.ts';
import type { Route } from './options.ts';
import type { Outbox } from './outbox.ts';
import type { SourceSession } from './source.ts';

const VISIBLE_LOOK_MS = 2;

/** The source's changes on their way to the outbox, with rows read from the table fitted in between. */
export class Stream {
  readonly #route: Route;
  readonly #session: SourceSession;
  readonly #outbox: Outbox;
  readonly #moved: Bell = new Bell();
  /** For each read under way, the ids that have changed since it began. */
  readonly #touched: Set<Set<string>> = new Set();
  #position: string;
  #inside = false;

  constructor(route: Route, session: SourceSession, outbox: Outbox, position: string) {
    this.#route = route;
    this.#session = session;
    this.#outbox = outbox;
    this.#position = position;
  }

  /** Whether it has passed on a part of a transaction. */
  get inside(): boolean {
    return this.#inside;
  }

  /** Ends with the signal, or with the reason why the log is outdated and the position behind the cause. */
  async run(signal: AbortSignal): Promise<{ reason: string; position?: string } | undefined> {
    for await (const { changes, position, outdated } of this.#session.follow(this.#position, signal)) {
      const entries = entriesOf(this.#route, changes);
      for (const ids of this.#touched) for (const { id } of entries) ids.add(id);
      this.#outbox.add(entries);
      this.#inside = position === undefined || outdated !== undefined;
      if (outdated !== undefined) return { reason: outdated, position };
      if (position !== undefined) {
        this.#position = position;
        this.#outbox.pass({ position, version: this.#outbox.version });
        this.#moved.ring();
      }
      await this.#outbox.room(signal);
    }
    if (!signal.aborted) throw new Error('The source ended its changes.');
    return undefined;
  }

  reached(position: string, signal: AbortSignal): Promise<void> {
    return this.#moved.until(() => this.#session.covers(this.#position, position), signal);
  }

  /** Resolves once all that was committed before the call is in the outbox. */
  async caughtUp(signal: AbortSignal): Promise<void> {
    await this.reached(await this.#session.head(), signal);
  }

  /**
   * Sends rows that are read from the table, with no lock. A row is held until the stream has come as far as the read,
   * and left out if the stream has changed it meanwhile, so it is never older than the one it replaces.
   */
  async read(rows: () => Promise<readonly Entry[]>, signal: AbortSignal): Promise<void> {
    await this.#outbox.room(signal);
    const touched = new Set<string>();
    this.#touched.add(touched);
    try {
      await this.#visible(signal);
      const entries = await rows();
      await this.caughtUp(signal);
      for (const entry of entries) entry.read = true;
      this.#outbox.add(entries.filter(({ id }) => !touched.has(id)));
    } finally {
      this.#touched.delete(touched);
    }
  }

  /** A server may send a transaction before its own readers see it. */
  async #visible(signal: AbortSignal): Promise<void> {
    const before = this.#position;
    if (this.#inside) await this.#moved.until(() => this.#position !== before, signal);
    const position = this.#position;
    while (!this.#session.covers(await this.#session.head(), position)) {
      await sleep(VISIBLE_LOOK_MS, undefined, { signal });
    }
  }
}
