import { setTimeout as sleep } from 'node:timers/promises';
import { KucunError } from '../support/errors.ts';
import { type Entry, fieldsFor } from './entries.ts';
import type { Herald } from './events.ts';
import type { Route } from './options.ts';
import { Parking } from './parking.ts';
import { type Checkpoint, type Control, type Errand, isNeeded, Records } from './records.ts';
import type { Rejection, SinkDraft } from './sink.ts';
import type { Fields, SourceSession } from './source.ts';

const LOOK_MS = 50;
const PARKED_ALERT_EVERY_MS = 10_000;

export interface SinkStatus {
  sink: string;
  /** Whether any process holds the right to read the source for it. */
  active: boolean;
  paused: boolean;
  position: string | undefined;
  /** The sink has all that was committed before this time. Undefined until the first heartbeat has come through. */
  freshAt: number | undefined;
  /** The age of `freshAt`. Up to one `heartbeatMs` when nothing is waiting. */
  lagMs: number | undefined;
  /** False until the first copy is done, and while a known gap is being mended. */
  complete: boolean;
  parked: number;
  /** What is under way beside the stream. `rows`: how many a copy has sent. */
  work: { kind: 'copy' | 'rewind' | 'rebuild'; rows?: number }[];
}

export interface WaitOptions {
  /** Then it throws `UNAVAILABLE`. Default 1 minute. */
  timeoutMs?: number;
  signal?: AbortSignal;
}

/** One sink of a replicator, as any process sees it, active or not. */
export class Lane {
  readonly route: Route;
  readonly records: Records;
  readonly parking: Parking;
  readonly herald: Herald;
  readonly leaseName: string;
  #parkedAlertAt: number = Number.NEGATIVE_INFINITY;

  constructor(route: Route, herald: Herald) {
    this.route = route;
    this.herald = herald;
    this.records = new Records(route);
    this.parking = new Parking(route.tasks.state, this.records.prefix);
    this.leaseName = `${this.records.prefix}active`;
  }

  /** Gives the sink's identity. */
  prepare(fields: Fields): Promise<string> {
    return this.route.sink.prepare(fieldsFor(this.route, fields));
  }

  /** Resolves once each entry is in the sink or parked. */
  async write(entries: readonly Entry[], target: Pick<SinkDraft, 'write'> = this.route.sink): Promise<void> {
    if (entries.length === 0) return;
    const sound = entries.filter(({ fault }) => fault === undefined);
    const rejections: Rejection[] = sound.length > 0 ? [...(await target.write(sound))] : [];
    for (const { id, fault } of entries) if (fault !== undefined) rejections.push({ id, cause: fault });
    await this.parking.note(entries, rejections);
    this.herald.written(entries.length - rejections.length);
    const [first] = rejections;
    if (!first || performance.now() - this.#parkedAlertAt < PARKED_ALERT_EVERY_MS) return;
    this.#parkedAlertAt = performance.now();
    const others = rejections.length > 1 ? ` and ${rejections.length - 1} more` : '';
    this.herald.alert('parked', `parked the row ${JSON.stringify(first.id)}${others}. ${first.cause}`);
  }

  async withSession<Result>(work: (session: SourceSession) => Promise<Result>): Promise<Result> {
    const session = await this.route.source.connect();
    try {
      return await work(session);
    } finally {
      await session.close();
    }
  }

  async status(): Promise<SinkStatus> {
    const { tasks, name } = this.route;
    // A copy is ordered before its checkpoint is saved, so reading in the other order cannot miss it.
    const checkpoint = await this.records.checkpoint();
    const [freshAt, { paused, orders }, lot, holder] = await Promise.all([
      this.#freshAt(checkpoint),
      this.records.control(),
      this.parking.lot(),
      tasks.holder(this.leaseName),
    ]);
    const errands = Object.values(orders);
    return {
      sink: name,
      active: holder !== undefined,
      paused,
      position: checkpoint?.position,
      freshAt,
      lagMs: freshAt === undefined ? undefined : Math.max(0, (await tasks.now()) - freshAt),
      complete: checkpoint !== undefined && !errands.some(isNeeded),
      parked: lot.rows.length + lot.unlisted,
      work: errands.flatMap((errand) =>
        errand.kind === 'refresh'
          ? []
          : { kind: errand.kind, ...(errand.kind === 'copy' && { rows: errand.rows ?? 0 }) },
      ),
    };
  }

  /** Resolves once all that was committed before the call is in the sink, and these rows have been copied again. */
  async refresh(ids: readonly string[], options: WaitOptions): Promise<void> {
    const key = await this.records.order({ kind: 'refresh', ids });
    try {
      await this.until(({ orders }) => !(key in orders), options);
    } catch (error) {
      await this.records.advance(key, key, undefined).catch(() => {});
      throw error;
    }
  }

  async idle({ timeoutMs = 60_000, signal }: WaitOptions): Promise<void> {
    const deadline = performance.now() + timeoutMs;
    await this.refresh([], { timeoutMs, signal });
    const isShort = ({ kind }: Errand): boolean => kind === 'refresh';
    const left: WaitOptions = { timeoutMs: deadline - performance.now(), signal };
    await this.until(({ orders }) => Object.values(orders).every(isShort), left);
  }

  async until(holds: (control: Control) => boolean | Promise<boolean>, options: WaitOptions): Promise<void> {
    const { timeoutMs = 60_000, signal } = options;
    const deadline = performance.now() + timeoutMs;
    for (let waitMs = 1; !(await holds(await this.records.control())); waitMs = Math.min(2 * waitMs, LOOK_MS)) {
      if (performance.now() > deadline) throw this.#tooSlow();
      await sleep(waitMs, undefined, { signal });
    }
  }

  #tooSlow(): KucunError {
    const { replicator, name } = this.route;
    const advice = 'Is it started and not paused? See status() and its error events.';
    return new KucunError('UNAVAILABLE', `The replicator ${replicator} (${name}) did not catch up in time. ${advice}`);
  }

  async #freshAt(checkpoint: Checkpoint | undefined): Promise<number | undefined> {
    if (!checkpoint?.links) return checkpoint?.freshAt;
    const receipts = await this.records.receipts();
    const times = checkpoint.links.map((_, partition) => receipts[partition]?.freshAt ?? -1);
    return times.includes(-1) ? undefined : Math.min(...times);
  }
}
