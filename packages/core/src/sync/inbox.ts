import { createHash } from 'node:crypto';
import { HOST_PATIENCE_MS } from '../platform/host.ts';
import type { OrderMessage } from '../platform/protocol.ts';
import { messageOf } from '../support/errors.ts';
import { atMost, pause } from '../support/waiting.ts';
import { Alarm, type Context, repeat } from './context.ts';
import type { SyncRow } from './port.ts';
import { jsonCodec, nameOf, partsOf, prefixOf, SPENT, type Stamped, Table } from './table.ts';

const POLL_MS = 100;
const AT_ONCE_MAX = 32;
const BACKOFF_MS = { first: 250, max: 300_000 };
const TRIES_BEFORE_ALERT = 3;

export interface Letter extends Stamped {
  readonly platform: string;
  readonly receivedAt: number;
  /** Dropped once it is handled, because it holds the customer's address. */
  readonly message?: OrderMessage;
  readonly tries: number;
  readonly dueAt: number;
  readonly error?: string;
}

/** A message that has failed and will be tried again. */
export interface StuckOrder extends Pick<OrderMessage, 'kind' | 'orderId'> {
  platform: string;
  receivedAt: number;
  tries: number;
  retryAt: number;
  error: string;
}

interface Handling {
  readonly begunAt: number;
  readonly done: Promise<void>;
  isOverdue?: true;
}

/** A message is `new` until its first tries are spent, and then `stuck`. */
export function inboxPrefix(state: 'new' | 'stuck'): string {
  return prefixOf('inbox', state);
}

function placesOf({ message, platform, tries, dueAt }: Letter): Pick<SyncRow, 'queue' | 'list'> {
  if (!message) return { list: { line: SPENT, at: dueAt } };
  return { queue: { line: nameOf('inbox', tries < TRIES_BEFORE_ALERT ? 'new' : 'stuck', platform), at: dueAt } };
}

/** By order and event, since a platform that sends a message again may stamp it anew. */
function letterKey(platform: string, { kind, orderId, refundId, payload }: OrderMessage): string {
  const isNamed = kind !== 'other' && (kind !== 'refunded' || refundId !== undefined);
  const event = createHash('sha256').update(JSON.stringify(isNamed ? [kind, refundId] : payload));
  return nameOf('letter', platform, orderId, event.digest('base64url').slice(0, 22));
}

/** Keeps each pushed message until it has been handled. */
export class Inbox {
  readonly #context: Context;
  readonly #letters: Table<Letter>;
  readonly #handle: (letter: Letter, message: OrderMessage) => Promise<void>;
  readonly #alarm: Alarm = new Alarm();
  /** By platform and order: one message of an order at a time. */
  readonly #busy: Map<string, Map<string, Handling>> = new Map();

  constructor(context: Context, handle: (letter: Letter, message: OrderMessage) => Promise<void>) {
    this.#context = context;
    this.#letters = new Table(context.settings.store, jsonCodec(placesOf));
    this.#handle = handle;
  }

  async add(platform: string, message: OrderMessage): Promise<void> {
    const now = await this.#context.now();
    const letter = { stamp: 0, platform, receivedAt: now, message, tries: 0, dueAt: now };
    await this.#letters.change([letterKey(platform, message)], (known, key) =>
      known ? undefined : { key, ...letter },
    );
    this.#alarm.ring();
  }

  async *stuck(): AsyncGenerator<StuckOrder> {
    for (const { line } of await this.#letters.store.lines('queue', inboxPrefix('stuck'))) {
      for await (const page of this.#letters.walk('queue', { line })) {
        for (const { platform, receivedAt, tries, dueAt, error = '', message } of page) {
          const { kind, orderId } = message as OrderMessage;
          yield { platform, kind, orderId, receivedAt, tries, retryAt: dueAt, error };
        }
      }
    }
  }

  async run(signal: AbortSignal): Promise<void> {
    await repeat(this.#context, 'looking for orders', signal, () => this.#turn(signal), this.#alarm);
    // A worker that has lost its lease cannot lead again until this returns, so what is overdue is left to go on.
    const ended = ({ begunAt, done }: Handling): Promise<unknown> =>
      atMost(Math.max(0, begunAt + HOST_PATIENCE_MS - performance.now()), done);
    await Promise.all([...this.#busy.values()].flatMap((orders) => Array.from(orders.values(), ended)));
  }

  async #turn(signal: AbortSignal): Promise<number> {
    const until = await this.#context.now();
    for (const { line, at } of await this.#letters.store.lines('queue', prefixOf('inbox'))) {
      const platform = partsOf(line)[2] as string;
      const busy = this.#busy.get(platform) ?? new Map<string, Handling>();
      this.#busy.set(platform, busy);
      const busyMax = AT_ONCE_MAX + this.#countOverdue(platform, busy);
      if (at > until || busy.size >= busyMax) continue;
      // An order that ends during the read may come back as it was before.
      const passed = new Set(busy.keys());
      for (const letter of await this.#letters.line('queue', { line, until, limit: 4 * busyMax })) {
        const { orderId } = letter.message as OrderMessage;
        if (passed.has(orderId) || busy.size >= busyMax || signal.aborted) continue;
        const trying = this.#try(letter).catch((error: unknown) => {
          this.#context.report('recording what became of an order', error);
          // Or a store that takes no writes would have the host called in a tight loop.
          return pause(BACKOFF_MS.first, signal);
        });
        const done = trying.then(() => {
          busy.delete(orderId);
          this.#alarm.ring();
        });
        passed.add(orderId);
        busy.set(orderId, { begunAt: performance.now(), done });
      }
    }
    return POLL_MS;
  }

  /** Each raises an alert and gives up its place, or a host that never answers would keep every order from the ledger. */
  #countOverdue(platform: string, busy: ReadonlyMap<string, Handling>): number {
    const dueBy = performance.now() - HOST_PATIENCE_MS;
    const overdue = [...busy].filter(([, { begunAt }]) => begunAt <= dueBy);
    for (const [orderId, handling] of overdue) {
      if (handling.isOverdue) continue;
      handling.isOverdue = true;
      const message = `A message about ${platform}'s order ${orderId} has been under way for ${HOST_PATIENCE_MS / 1000} s. Does onOrder return?`;
      this.#context.alert({ kind: 'order-stuck', platform, orderId, message });
    }
    return overdue.length;
  }

  async #try(letter: Letter): Promise<void> {
    const { platform, tries } = letter;
    const message = letter.message as OrderMessage;
    let change: Partial<Letter> = { message: undefined, error: undefined };
    let waitMs = 0;
    try {
      await this.#handle(letter, message);
    } catch (error) {
      const { orderId } = message;
      change = { tries: tries + 1, error: messageOf(error).slice(0, 500) };
      waitMs = Math.min(BACKOFF_MS.first * 2 ** tries, BACKOFF_MS.max);
      this.#context.report(`handling ${platform}'s order ${orderId}`, error);
      if (tries + 1 === TRIES_BEFORE_ALERT) {
        const text = `A message about ${platform}'s order ${orderId} keeps failing: ${change.error}`;
        this.#context.alert({ kind: 'order-stuck', platform, orderId, message: text });
      }
    }
    const dueAt = (await this.#context.now()) + waitMs;
    await this.#letters.update([letter], (current) => current.message && { ...current, ...change, dueAt });
  }
}
