import { randomUUID } from 'node:crypto';
import type { Lease } from '../tasks/lease.ts';
import type { TaskState } from '../tasks/state.ts';
import { Bell } from './bell.ts';
import type { Route } from './options.ts';

const MINUTE_MS = 60_000;
/** Marks overwrite each other in rings: by the minute for two hours, and by the hour for thirty days. */
const MARK_RINGS: readonly (readonly [stepMs: number, slots: number])[] = [
  [MINUTE_MS, 120],
  [60 * MINUTE_MS, 720],
];

/** The stamps of the last message sent to a partition, and of the last one that held rows read from the table. */
export type Link = readonly [last: number, lastRead: number];

export interface Checkpoint {
  /** All before it is in the sink, or in the queue. */
  readonly position: string;
  readonly origin: string;
  readonly sinkIdentity: string;
  /** The source's, for which the last copy was ordered. */
  readonly scope?: string;
  readonly version: number;
  /** Nothing behind the position has been sent. */
  readonly exact: boolean;
  readonly running: boolean;
  /** All that was committed before this time has been sent. */
  readonly freshAt?: number;
  readonly links?: readonly Link[];
}

/** How far the consumers of one partition have come. */
export interface Receipt {
  readonly stamp: number;
  readonly freshAt?: number;
}

/** By partition. They are one value, so that batches of several partitions cost one write. */
export type Receipts = Readonly<Record<number, Receipt>>;

/** `needed`: the sink is known to be wrong until it is done. */
export type Errand =
  | {
      readonly kind: 'copy';
      readonly needed: boolean;
      readonly swept?: boolean;
      readonly cursor?: string;
      readonly rows?: number;
    }
  | { readonly kind: 'rewind'; readonly needed: boolean; readonly position: string }
  | { readonly kind: 'rebuild' }
  | { readonly kind: 'refresh'; readonly ids: readonly string[] };

/** `token` tells it from an earlier order under the same key. */
export type Order = Errand & { readonly token: string };

/** What any process asks of the active one. */
export interface Control {
  readonly paused: boolean;
  readonly orders: Readonly<Record<string, Order>>;
}

interface Mark {
  readonly at: number;
  readonly position: string;
}

const UNTOUCHED: Control = { paused: false, orders: {} };

export function isNeeded(errand: Errand | undefined): boolean {
  return errand !== undefined && 'needed' in errand && errand.needed;
}

/** What the processes share about one sink. */
export class Records {
  readonly prefix: string;
  /** Rings when this process changes the control, which spares it the wait for the next look. */
  readonly changed: Bell = new Bell();
  readonly #state: TaskState;

  constructor({ tasks, replicator, name }: Route) {
    this.prefix = `replicator:${replicator}:${name}:`;
    this.#state = tasks.state;
  }

  checkpoint(): Promise<Checkpoint | undefined> {
    return this.#state.get(`${this.prefix}checkpoint`);
  }

  save(checkpoint: Checkpoint, lease: Lease): Promise<void> {
    return this.#state.set(`${this.prefix}checkpoint`, checkpoint, { lease });
  }

  async control(): Promise<Control> {
    return (await this.#state.get<Control>(`${this.prefix}control`)) ?? UNTOUCHED;
  }

  setPaused(paused: boolean): Promise<void> {
    return this.#change((control) => ({ ...control, paused }));
  }

  /** A copy or a rebuild starts again if one is under way, and so does a rewind to the same position. Gives the key. */
  async order(errand: Errand): Promise<string> {
    const token = randomUUID();
    const key = errand.kind === 'refresh' ? token : errand.kind === 'rewind' ? `to ${errand.position}` : errand.kind;
    await this.#change((control) => {
      const order: Order = { ...errand, token, ...(isNeeded(control.orders[key]) && { needed: true }) };
      return { ...control, orders: { ...control.orders, [key]: order } };
    });
    return key;
  }

  /** Notes how far an order has come or, with no errand, ends it. Does nothing if it was replaced meanwhile. */
  advance(key: string, token: string, errand: Errand | undefined, lease?: Lease): Promise<void> {
    return this.#change((control) => {
      const { [key]: order, ...others } = control.orders;
      if (order?.token !== token) return undefined;
      return { ...control, orders: errand ? { ...others, [key]: { ...errand, token } } : others };
    }, lease);
  }

  async receipts(): Promise<Receipts> {
    return (await this.#state.get<Receipts>(`${this.prefix}receipts`)) ?? {};
  }

  /** A receipt never goes back. */
  async saveReceipts(receipts: ReadonlyMap<number, Receipt>): Promise<void> {
    await this.#state.update<Receipts>(`${this.prefix}receipts`, (current = {}) => {
      const newer = [...receipts].filter(([partition, { stamp }]) => stamp > (current[partition]?.stamp ?? 0));
      return newer.length > 0 ? { ...current, ...Object.fromEntries(newer) } : undefined;
    });
  }

  /** Nothing before the position was committed after the time. The first mark of each minute and hour is kept. */
  async mark(mark: Mark, lease: Lease): Promise<void> {
    for (const [stepMs, slots] of MARK_RINGS) {
      const step = Math.floor(mark.at / stepMs);
      const keepFirst = (current: Mark | undefined): Mark | undefined =>
        current && Math.floor(current.at / stepMs) === step ? undefined : mark;
      await this.#state.update(`${this.prefix}mark:${stepMs}:${step % slots}`, keepFirst, { lease });
    }
  }

  /** Goes back to the last mark before the time. With none, it copies afresh. */
  async rewindTo(time: number, needed: boolean): Promise<void> {
    let latest: Mark | undefined;
    for await (const { value } of this.#state.list<Mark>({ prefix: `${this.prefix}mark:` })) {
      if (value.at < time && value.at > (latest?.at ?? -1)) latest = value;
    }
    await this.order(latest ? { kind: 'rewind', needed, position: latest.position } : { kind: 'copy', needed });
  }

  async #change(change: (control: Control) => Control | undefined, lease?: Lease): Promise<void> {
    await this.#state.update<Control>(`${this.prefix}control`, (control) => change(control ?? UNTOUCHED), { lease });
    this.changed.ring();
  }
}
