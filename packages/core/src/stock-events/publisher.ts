import { randomUUID } from 'node:crypto';
import type { StockLedger } from '../ledger/stock-ledger.ts';
import { checkedQueueName } from '../queue/log-queue.ts';
import type { Queue } from '../queue/port.ts';
import { databasesOf } from '../routing/members.ts';
import { parseCursor } from '../store/cursor.ts';
import { JOURNAL_START, type LedgerStore } from '../store/port.ts';
import { Emitter, type Fault, type Logger } from '../support/emitter.ts';
import * as input from '../support/input.ts';
import { pause } from '../support/waiting.ts';
import type { Leader } from '../tasks/leader.ts';
import type { Tasks } from '../tasks/tasks.ts';
import { DEFAULT_TOPIC, toMessage } from './event.ts';

const PAGE_SIZE = 1000;
const POLL_MS = 50;
const AFTER_FAULT_MS = 1000;
const REWIND_LOOK_MS = 500;

export interface StockPublisherOptions {
  ledger: StockLedger;
  /** Of the processes that start a publisher of one topic, one is active. */
  tasks: Tasks;
  queue: Queue;
  /** Default `stock-events`. A new topic starts with the journal's first entry. */
  topic?: string;
  /** How long a silent process stays the active one. Default 6 seconds. */
  ttlMs?: number;
  logger?: Logger;
}

export interface StockPublisherEvents {
  /** The queue has a page of events, up to this position. */
  published: { database: string | null; events: number; position: number };
  error: Fault;
}

interface Rewind {
  readonly id: string;
  /** `null` once it is done. */
  readonly after: string | null;
}

/** Publishes every journal entry, in order and at least once. Its place is a journal reader, moved once the queue has them. */
export class StockPublisher extends Emitter<StockPublisherEvents> {
  readonly #ledger: StockLedger;
  readonly #tasks: Tasks;
  readonly #queue: Queue;
  readonly #topic: string;
  /** Of its lease, its journal reader and its order to rewind. */
  readonly #name: string;
  readonly #leader: Leader;

  constructor(options: StockPublisherOptions) {
    const { ledger, tasks, queue, topic = DEFAULT_TOPIC, ttlMs, logger } = input.object(options, 'The options');
    super(logger);
    input.part(ledger, 'ledger');
    input.part(tasks, 'tasks');
    input.part(queue, 'queue');
    this.#ledger = ledger;
    this.#tasks = tasks;
    this.#queue = queue;
    this.#topic = checkedQueueName(topic, 'topic');
    this.#name = `stock events ${topic}`;
    this.#leader = tasks
      .leader({ name: this.#name, ttlMs, run: ({ signal }) => this.#lead(signal) })
      .on('error', ({ during, error }) => this.report(during, error));
  }

  /** In any number of processes: one is active, and the others stand by. */
  start(): Promise<void> {
    return this.#leader.start();
  }

  stop(): Promise<void> {
    return this.#leader.stop();
  }

  /** How many entries are not in the queue yet. */
  async backlog(): Promise<number> {
    const backlogOf = async ({ journal }: LedgerStore): Promise<number> => {
      const published = parseCursor((await journal.loadCursor(this.#name)) ?? JOURNAL_START).position;
      return Math.max(0, parseCursor(await journal.head()).position - published);
    };
    const backlogs = await Promise.all(Array.from(databasesOf(this.#ledger.store).values(), backlogOf));
    return backlogs.reduce((sum, backlog) => sum + backlog);
  }

  /** Orders that all behind a cursor of `ledger.journal` be published again; by default, the whole journal. */
  async rewind({ after = JOURNAL_START }: { after?: string } = {}): Promise<void> {
    await this.#ledger.journal.read({ after, limit: 1 });
    await this.#tasks.state.set(this.#name, { id: randomUUID(), after } satisfies Rewind);
  }

  async #lead(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await this.#rewindIfOrdered();
      const round = new AbortController();
      const following = Array.from(databasesOf(this.#ledger.store), ([database, store]) =>
        this.#follow(database, store, round.signal),
      );
      try {
        do await pause(REWIND_LOOK_MS, signal);
        while (!signal.aborted && !(await this.#tasks.state.get<Rewind>(this.#name))?.after);
      } finally {
        round.abort();
        await Promise.all(following);
      }
    }
  }

  async #rewindIfOrdered(): Promise<void> {
    const { state } = this.#tasks;
    const order = await state.get<Rewind>(this.#name);
    if (!order?.after) return;
    await this.#ledger.journal.reader(this.#name).save(order.after);
    await state.update<Rewind>(this.#name, (last) => (last?.id === order.id ? { ...last, after: null } : undefined));
  }

  /** A database that is down holds up no other. */
  async #follow(database: string | null, { journal }: LedgerStore, signal: AbortSignal): Promise<void> {
    for (let after: string | undefined; !signal.aborted; ) {
      try {
        after ??= (await journal.loadCursor(this.#name)) ?? JOURNAL_START;
        const { postings, cursor } = await journal.read(after, PAGE_SIZE);
        const last = postings.at(-1);
        if (last) {
          const messages = postings.map((placed) => toMessage(database, placed));
          await this.#queue.publish(this.#topic, messages, { signal });
          await journal.saveCursor(this.#name, cursor);
          after = cursor;
          this.emit('published', { database, events: postings.length, position: last.position });
        }
        await pause(postings.length < PAGE_SIZE ? POLL_MS : 0, signal);
      } catch (error) {
        if (!signal.aborted) this.report(`publishing to ${this.#topic}`, error);
        await pause(AFTER_FAULT_MS, signal);
      }
    }
  }
}

/** Sends the journal to a queue from `start()` on. */
export function createStockPublisher(options: StockPublisherOptions): StockPublisher {
  return new StockPublisher(options);
}
