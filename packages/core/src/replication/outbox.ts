import { Bell } from './bell.ts';
import type { Entry } from './entries.ts';
import type { Link } from './records.ts';

const BATCH_SIZE_MAX = 1000;
const BATCH_BYTES_MAX = 4 * 2 ** 20;
const WAITING_MAX = 4000;
const WAITING_BYTES_MAX = 16 * 2 ** 20;
/** More than is ever sent beyond the saved position, unless one transaction is larger. */
const GATHERED_MAX = 20_000;

/** The next stage: a sink or a queue. */
export interface Outlet {
  readonly concurrency: number;
  readonly links?: readonly Link[];
  /** Resolves once the stage has the entries for certain. `freshAt` holds once it has these and all before. */
  send(entries: readonly Entry[], freshAt: number | undefined): Promise<void>;
  /** Resolves once all that was sent before the call is in the sink. */
  arrived(signal: AbortSignal): Promise<void>;
}

export interface Progress {
  position: string;
  freshAt?: number;
  /** The version given last before the position. */
  version: number;
}

interface Milestone extends Partial<Progress> {
  /** It is passed once this many entries have been acknowledged. */
  readonly count: number;
}

/** A bounded buffer that numbers entries, keeps the newest of each row, and knows how far the outlet has come. */
export class Outbox {
  readonly acknowledged: Progress;
  readonly bell: Bell = new Bell();
  readonly #outlet: Outlet;
  readonly #fail: (error: unknown) => void;
  readonly #waiting: Map<string, Entry> = new Map();
  readonly #milestones: Milestone[] = [];
  readonly #firstVersion: number;
  #version: number;
  #bytes = 0;
  #entered = 0;
  #sending = 0;
  #confirmed = 0;
  #lastSend: Promise<void> = Promise.resolve();
  #state: 'gathering' | 'open' | 'closed' = 'gathering';

  constructor(outlet: Outlet, start: Progress, fail: (error: unknown) => void) {
    this.#outlet = outlet;
    this.acknowledged = { ...start };
    this.#version = this.#firstVersion = start.version;
    this.#fail = fail;
  }

  get version(): number {
    return this.#version;
  }

  get empty(): boolean {
    return this.#confirmed === this.#entered && this.#milestones.length === 0 && this.#sending === 0;
  }

  add(entries: readonly Entry[]): void {
    for (const entry of entries) {
      const earlier = this.#waiting.get(entry.id);
      entry.version = ++this.#version;
      this.#bytes += entry.bytes - (earlier?.bytes ?? 0);
      if (!earlier) this.#entered++;
      this.#waiting.set(entry.id, entry);
    }
    if (this.#version - this.#firstVersion >= GATHERED_MAX || this.#bytes >= 2 * WAITING_BYTES_MAX) this.open();
    this.#dispatch();
  }

  /** The progress counts once all that has been added so far is acknowledged. */
  pass(progress: Partial<Progress>): void {
    const last = this.#milestones.at(-1);
    if (last?.count === this.#entered) Object.assign(last, progress);
    else this.#milestones.push({ ...progress, count: this.#entered });
    this.#dispatch();
  }

  /**
   * Until this call nothing is sent. After a crash a run starts with changes that may have been sent already, and
   * sending only the newest of each row keeps an older one from showing even for a moment.
   */
  open(): void {
    if (this.#state === 'gathering') this.#state = 'open';
    this.#dispatch();
  }

  /** Sends what it can until the signal fires, and then closes. What is still being gathered is not sent. */
  async drain(signal: AbortSignal): Promise<void> {
    await this.bell.until(() => this.#state !== 'open' || this.empty, signal).catch(() => {});
    this.close();
  }

  /** Sends nothing more. */
  close(): void {
    this.#state = 'closed';
    this.bell.ring();
  }

  room(signal: AbortSignal): Promise<void> {
    const hasRoom = (): boolean => this.#waiting.size < WAITING_MAX && this.#bytes < WAITING_BYTES_MAX;
    return this.bell.until(() => this.#state === 'gathering' || hasRoom(), signal);
  }

  /** Resolves once all that has been added is acknowledged. */
  flushed(signal: AbortSignal): Promise<void> {
    const count = this.#entered;
    return this.bell.until(() => this.#confirmed >= count, signal);
  }

  #dispatch(): void {
    // Another request beside one in flight pays only if it is a full one.
    const mayAdd = (): boolean => this.#sending < this.#outlet.concurrency && this.#waiting.size >= BATCH_SIZE_MAX;
    const hasNews = (): boolean => this.#waiting.size > 0 || this.#milestones.length > 0;
    while (this.#state === 'open' && (this.#sending === 0 ? hasNews() : mayAdd())) this.#send(this.#take());
  }

  #take(): Entry[] {
    const entries: Entry[] = [];
    const until = this.#bytes - BATCH_BYTES_MAX;
    for (const entry of this.#waiting.values()) {
      this.#waiting.delete(entry.id);
      this.#bytes -= entry.bytes;
      if (entries.push(entry) === BATCH_SIZE_MAX || this.#bytes <= until) break;
    }
    return entries;
  }

  #send(entries: readonly Entry[]): void {
    const count = this.#entered - this.#waiting.size;
    const ahead = this.#milestones.findIndex((milestone) => milestone.count > count);
    const passed: Partial<Progress> = Object.assign({}, ...this.#milestones.splice(0, ahead < 0 ? Infinity : ahead));
    this.#sending++;
    // Joined to the one before, so that no position is passed while an earlier batch is open.
    const sent = Promise.all([this.#lastSend, this.#outlet.send(entries, passed.freshAt)]);
    this.#lastSend = sent.then(() => {
      this.#sending--;
      this.#confirmed = count;
      Object.assign(this.acknowledged, passed);
      this.#dispatch();
      this.bell.ring();
    });
    this.#lastSend.catch((error: unknown) => {
      this.close();
      this.#fail(error);
    });
  }
}
