import { type Clock, systemClock } from '../support/clock.ts';
import { Emitter, type Fault, type Listener, type Logger } from '../support/emitter.ts';
import { invalidInput } from '../support/errors.ts';
import * as input from '../support/input.ts';
import { pause } from '../support/waiting.ts';
import type { Leader } from '../tasks/leader.ts';
import type { Lease } from '../tasks/lease.ts';
import type { Tasks } from '../tasks/tasks.ts';
import { Chimes, type Reminder } from './chimes.ts';
import { Escalator } from './escalator.ts';
import type { WaitingQuery } from './port.ts';
import { type ShopStatus, type Shops, Survey, statusIn } from './survey.ts';

export interface RemindersOptions {
  /** Such as `esWaitingOrders(…)`. */
  waiting: WaitingQuery;
  /** How long one query serves everybody. Default 1 second. */
  refreshMs?: number;
  /** How often a subscriber is reminded while orders wait. Default 30 seconds. */
  repeatMs?: number;
  /** An order that has waited this long is overdue. Default 5 minutes. */
  deadlineMs?: number;
  /** Called for an overdue shop, in one of the processes that have called `start()`. If it throws, it is called again. */
  escalate?(status: ShopStatus): unknown;
  /** Needed with `escalate`. */
  tasks?: Tasks;
  /** Processes with one name share the escalations. Default `orders`. */
  name?: string;
  /** For tests. Default: this process's. */
  clock?: Clock;
  logger?: Logger;
}

export interface RemindersEvents {
  error: Fault;
}

function checkedShop(shop: unknown): string {
  return input.id(Number.isSafeInteger(shop) ? String(shop) : shop, 'shop');
}

/** Tells shops of their unconfirmed orders. All polls and subscriptions of a process share one query. */
export class Reminders extends Emitter<RemindersEvents> {
  readonly #survey: Survey;
  readonly #clock: Clock;
  readonly #repeatMs: number;
  readonly #leader: Leader | undefined;
  readonly #subscribers: Map<Chimes, Listener<Reminder>> = new Map();
  #chiming: AbortController | undefined;
  #failing = false;

  constructor(options: RemindersOptions) {
    super(input.object(options, 'The options').logger);
    const { waiting, refreshMs = 1000, repeatMs = 30_000, deadlineMs = 300_000, clock = systemClock } = options;
    const terms = [input.wait(refreshMs, 'refreshMs', 1), input.wait(deadlineMs, 'deadlineMs', 1)] as const;
    this.#survey = new Survey(input.callback(waiting, 'waiting'), ...terms, clock);
    this.#clock = clock;
    this.#repeatMs = input.wait(repeatMs, 'repeatMs', 1);
    this.#leader = options.escalate === undefined ? undefined : this.#leaderOf(options);
  }

  /** Throws if the query fails, so that an outage never looks like a quiet shop. */
  async poll(shop: string | number): Promise<ShopStatus> {
    const name = checkedShop(shop);
    return statusIn(await this.#survey.shops(), name);
  }

  /** Every shop that has unconfirmed orders, the longest waiting first. */
  async shops(): Promise<ShopStatus[]> {
    return [...(await this.#survey.shops()).values()].sort(
      (left, right) => Number(left.oldestAt) - Number(right.oldestAt),
    );
  }

  /** For one shop or, with `{}`, all. It keeps the process alive until the function returned, or `stop()`, is called. */
  subscribe(choice: { shop?: string | number }, listener: Listener<Reminder>): () => void {
    // A shop that is undefined by mistake must not be shown the others' orders.
    const shop = 'shop' in input.object(choice, 'The choice') ? checkedShop(choice.shop) : undefined;
    const chimes = new Chimes(shop, this.#repeatMs);
    this.#subscribers.set(chimes, input.callback(listener, 'listener'));
    if (!this.#chiming) {
      this.#chiming = new AbortController();
      void this.#watch(this.#chiming.signal, (shops) => this.#chime(shops));
    }
    return (): void => {
      if (this.#subscribers.delete(chimes) && this.#subscribers.size === 0) this.#silence();
    };
  }

  /** Stands for escalation. Polls and subscriptions need no start. */
  async start(): Promise<void> {
    await this.#leader?.start();
  }

  /** Also ends every subscription. */
  async stop(): Promise<void> {
    this.#subscribers.clear();
    this.#silence();
    await this.#leader?.stop();
  }

  #silence(): void {
    this.#chiming?.abort();
    this.#chiming = undefined;
  }

  #leaderOf({ tasks, escalate, name = 'orders' }: RemindersOptions): Leader {
    if (typeof tasks?.leader !== 'function') throw invalidInput('escalate needs tasks, so that one process does it.');
    const parts = {
      state: tasks.state,
      prefix: `reminders ${JSON.stringify(input.name(name, 'name'))} `,
      escalate: input.callback(escalate, 'escalate') as Listener<ShopStatus>,
      failed: (shop: string, error: unknown): void => this.report(`escalating the shop ${shop}`, error),
    };
    const run = async (lease: Lease): Promise<void> => {
      const escalator = new Escalator({ ...parts, lease });
      await escalator.load();
      await this.#watch(lease.signal, (shops) => escalator.pass(shops));
      await escalator.settled();
    };
    return tasks
      .leader({ name: `reminders ${name}`, run })
      .on('error', ({ during, error }) => this.report(during, error));
  }

  async #watch(signal: AbortSignal, visit: (shops: Shops) => unknown): Promise<void> {
    for (let last: unknown; !signal.aborted; ) {
      const shops = await this.#survey.shops().catch((error: unknown) => {
        if (!this.#failing) this.report('looking for unconfirmed orders', error);
      });
      this.#failing = !shops;
      // A timer may fire a moment early, and an old look would not show who is overdue by now.
      if (shops && shops !== last && !signal.aborted) await visit(shops);
      last = shops;
      await pause(this.#survey.freshMs, signal);
    }
  }

  #chime(shops: Shops): void {
    const now = this.#clock.now();
    const tell = async (listener: Listener<Reminder>, reminder: Reminder): Promise<unknown> => listener(reminder);
    for (const [chimes, listener] of this.#subscribers) {
      for (const reminder of chimes.due(shops, now)) {
        if (!this.#subscribers.has(chimes)) break;
        tell(listener, reminder).catch((error: unknown) => this.report('a listener of reminders', error));
      }
    }
  }
}

/** Tells which shops have unconfirmed orders. Only `escalate` needs `start()`. */
export function createReminders(options: RemindersOptions): Reminders {
  return new Reminders(options);
}
