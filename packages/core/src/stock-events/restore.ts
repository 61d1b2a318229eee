import type { GroupName, Queue, QueueBatch } from '../queue/port.ts';
import { databasesOf } from '../routing/members.ts';
import { parseCursor } from '../store/cursor.ts';
import type { LedgerStore } from '../store/port.ts';
import { repost } from '../store/repost.ts';
import { invalidInput, KucunError } from '../support/errors.ts';
import * as input from '../support/input.ts';
import { groupBy } from '../support/pages.ts';
import { allEnded, pause } from '../support/waiting.ts';
import { DEFAULT_TOPIC, type ReadEvent, readEvent } from './event.ts';

const BACKLOG_LOOK_MS = 50;
/** A journal reader that is there only while events are missing. It holds the highest position that was seen. */
const GAP_NOTE = 'unfinished restore';

export interface RestoreOptions {
  /** Empty and migrated, with no ledger on it yet. For the events of a `routedStore`, one with the same names. */
  store: LedgerStore;
  queue: Queue;
  /** Default `stock-events`. */
  topic?: string;
  /** One for each store that is restored. Default `restore`. */
  group?: string;
  /** Go on with a store that an earlier call has written to. */
  resume?: boolean;
  signal?: AbortSignal;
}

async function entriesOf({ journal }: LedgerStore): Promise<number> {
  return parseCursor(await journal.head()).position;
}

/** One database. Each event adds one entry to its journal, so the journal's length tells how far it is. */
class Target {
  readonly #store: LedgerStore;
  readonly #label: string;
  /** Every event up to this one has been applied, or is in a batch that will come again. */
  #reached = 0;
  #highest = 0;

  constructor(database: string | null, store: LedgerStore) {
    this.#store = store;
    this.#label = database === null ? 'The store' : `The store ${database}`;
  }

  async open(resume: boolean): Promise<void> {
    this.#reached = await entriesOf(this.#store);
    this.#highest = Number((await this.#store.journal.loadCursor(GAP_NOTE)) ?? 0);
    if (this.#reached > 0 && !resume) {
      throw invalidInput(`${this.#label} is not empty. If it holds a part of this restore, pass resume: true.`);
    }
  }

  /** Events behind a gap are passed over, since the missing ones can only come after them, when all are sent again. */
  async apply(events: readonly ReadEvent[]): Promise<void> {
    const applying: Promise<unknown>[] = [];
    let reached = this.#reached;
    for (const { position, posting } of events) {
      this.#highest = Math.max(this.#highest, position);
      if (position > reached + 1) continue;
      reached = Math.max(reached, position);
      applying.push(this.#store.apply(repost(posting)));
    }
    await allEnded(applying);
    this.#reached = reached;
    if (this.#highest > reached) await this.#store.journal.saveCursor(GAP_NOTE, String(this.#highest));
  }

  async finish(): Promise<number> {
    if (this.#highest > this.#reached) {
      throw new KucunError(
        'UNAVAILABLE',
        `${this.#label} is restored up to event ${this.#reached} of at least ${this.#highest}: the queue no longer has the next. ` +
          'Rewind the publisher, then go on with resume: true.',
      );
    }
    const entries = await entriesOf(this.#store);
    if (entries !== this.#reached) {
      throw invalidInput(
        `${this.#label} has ${entries} entries after ${this.#reached} events. Something else wrote to it, or the topic ` +
          'mixes two journals. Start again with an empty store.',
      );
    }
    await this.#store.journal.saveCursor(GAP_NOTE, undefined);
    return entries;
  }
}

async function applyBatch(targets: ReadonlyMap<string | null, Target>, { messages }: QueueBatch): Promise<void> {
  const events = messages.map(({ value }) => readEvent(value));
  for (const [database, some] of groupBy(events, (event) => event.database)) {
    const target = targets.get(database);
    const wanted = database === null ? 'a single store' : `a routedStore with a store named ${database}`;
    if (!target) throw invalidInput(`These events need ${wanted}.`);
    await target.apply(some);
  }
}

/** Ends when the group has no backlog, or with the first failure. */
async function drain(
  queue: Queue,
  name: GroupName,
  handle: (batch: QueueBatch) => unknown,
  given?: AbortSignal,
): Promise<void> {
  const end = new AbortController();
  const signal = AbortSignal.any(given ? [given, end.signal] : [end.signal]);
  await queue.addGroup(name);
  const consuming = queue.consume({ ...name, handle, signal, onError: (error) => end.abort(error) });
  try {
    while (!signal.aborted && (await queue.backlog(name)) > 0) await pause(BACKLOG_LOOK_MS, signal);
    signal.throwIfAborted();
  } finally {
    end.abort();
    await consuming;
  }
}

/** Rebuilds levels, holds, used ids and the journal from stock events alone. Resolves once the topic has no more. */
export async function restoreLedger(options: RestoreOptions): Promise<{ entries: number }> {
  const {
    store,
    queue,
    topic = DEFAULT_TOPIC,
    group = 'restore',
    resume,
    signal,
  } = input.object(options, 'The options');
  input.part(store, 'store');
  input.part(queue, 'queue');
  const targets = new Map(Array.from(databasesOf(store), ([name, member]) => [name, new Target(name, member)]));
  for (const target of targets.values()) await target.open(input.flag(resume, 'resume'));
  await drain(queue, { topic, group }, (batch) => applyBatch(targets, batch), signal);
  let entries = 0;
  for (const target of targets.values()) entries += await target.finish();
  if (entries === 0)
    throw invalidInput(`The topic ${topic} has no events that the group ${group} has not had already.`);
  return { entries };
}
