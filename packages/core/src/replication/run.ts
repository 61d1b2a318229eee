import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import pRetry from 'p-retry';
import { sharedRuns } from '../support/batcher.ts';
import { isKucunError } from '../support/errors.ts';
import { onAbort } from '../support/waiting.ts';
import type { Lease } from '../tasks/lease.ts';
import { ErrandRunner, type Line } from './errands.ts';
import type { Lane } from './lane.ts';
import { opening, orderCopy } from './opening.ts';
import { Outbox, type Outlet } from './outbox.ts';
import { QueueOutlet } from './queue-way.ts';
import type { Checkpoint, Errand, Order } from './records.ts';
import type { SourceSession } from './source.ts';
import { Stream } from './stream.ts';

export const CONTROL_LOOK_MS = 250;
const SAVE_EVERY_WRITES = 4000;
const MARK_EVERY_MS = 30_000;
const SINK_CHECK_EVERY_MS = 10_000;
const HEARTBEATS_OPEN_MAX = 60;
const DRAIN_MS = 5000;
const THROUGH_OUTAGES = { retries: Number.POSITIVE_INFINITY, minTimeout: 100, maxTimeout: 2000 };

function directOutlet(lane: Lane): Outlet {
  return { concurrency: 3, send: (entries) => lane.write(entries), arrived: async () => {} };
}

/** The work of the active process on one connection to the source. The first fault ends all of it. */
export class Run {
  readonly #line: Line;
  readonly #lease: Lease;
  readonly #start: Checkpoint;
  readonly #end: AbortController = new AbortController();
  readonly #jobs: Set<Promise<void>> = new Set();
  readonly #saves: { call(): Promise<void> } = sharedRuns(() => this.#save());
  #fault: { error: unknown } | undefined;
  #outdated: { reason: string; position?: string } | undefined;
  /** No earlier run can have sent what this one has not read. */
  #isFurthest: boolean;
  #rebuilt: Promise<unknown> = Promise.resolve();
  #markedAt: number = Number.NEGATIVE_INFINITY;

  private constructor(lane: Lane, session: SourceSession, outlet: Outlet, lease: Lease, start: Checkpoint) {
    const { position, freshAt, version } = start;
    const outbox = new Outbox(outlet, { position, freshAt, version }, (error) => this.#fail(error));
    this.#line = { lane, session, outlet, outbox, stream: new Stream(lane.route, session, outbox, position) };
    this.#lease = lease;
    this.#start = { ...start, exact: false };
    this.#isFurthest = start.exact;
    if (start.exact) outbox.open();
    setMaxListeners(0, this.#end.signal);
  }

  /** Resolves when it is paused, stopped or must connect anew. */
  static async perform(lane: Lane, session: SourceSession, lease: Lease): Promise<void> {
    const start = await opening(lane, session);
    const sending = new AbortController();
    const outlet = lane.route.queue
      ? await QueueOutlet.open(lane, start.links ?? [], start.version, sending.signal)
      : directOutlet(lane);
    await new Run(lane, session, outlet, lease, start).#perform().finally(() => sending.abort());
  }

  async #perform(): Promise<void> {
    // Only the holder of the lease can save, so no write carries this run's versions unless it is the latest run.
    await this.#save();
    const forget = onAbort(this.#lease.signal, () => this.#end.abort());
    const { signal } = this.#end;
    for (const job of [this.#follow(), this.#beat(), this.#keepSaving(), this.#obey(), this.#watchSink()])
      this.#spawn(job);
    await new Promise<void>((resolve) => onAbort(signal, resolve));
    forget();
    await Promise.all(this.#jobs);
    await this.#finish().catch((error: unknown) => {
      this.#fault ??= { error };
    });
    if (this.#fault) throw this.#fault.error;
  }

  #spawn(work: Promise<void>, signal: AbortSignal = this.#end.signal): void {
    const job = work.catch((error: unknown) => void (signal.aborted || this.#fail(error)));
    this.#jobs.add(job);
    void job.then(() => this.#jobs.delete(job));
  }

  #fail(error: unknown): void {
    this.#fault ??= { error };
    this.#end.abort();
  }

  async #finish(): Promise<void> {
    const { lane, outbox, stream } = this.#line;
    if (this.#lease.signal.reason?.code === 'LEASE_LOST') return outbox.close();
    if (this.#outdated) outbox.open();
    await outbox.drain(AbortSignal.timeout(DRAIN_MS));
    if (this.#outdated && outbox.empty) {
      await orderCopy(lane, this.#outdated.reason);
      outbox.acknowledged.position = this.#outdated.position ?? (await this.#line.session.head());
    }
    await this.#save({ running: false, exact: this.#isFurthest && outbox.empty && !stream.inside });
  }

  async #follow(): Promise<void> {
    this.#outdated = await this.#line.stream.run(this.#end.signal);
    this.#end.abort();
  }

  /** Each beat asks the source how far it is, and travels behind the changes up to there. An idle source needs no write. */
  async #beat(): Promise<void> {
    const { lane, session, stream, outbox } = this.#line;
    const { signal } = this.#end;
    let open = 0;
    const travel = async (freshAt: number, head: string): Promise<void> => {
      await stream.reached(head, signal);
      open--;
      this.#isFurthest = true;
      outbox.pass({ freshAt });
      outbox.open();
    };
    for (; ; await sleep(lane.route.heartbeatMs, undefined, { signal })) {
      const now = await lane.route.tasks.now();
      const head = await this.#throughOutages(() => session.head(), signal);
      if (open === HEARTBEATS_OPEN_MAX) continue;
      open++;
      this.#spawn(travel(now, head));
    }
  }

  async #keepSaving(): Promise<void> {
    const { acknowledged, bell } = this.#line.outbox;
    for (;;) {
      const { version, freshAt } = acknowledged;
      await this.#saves.call();
      const isDue = (): boolean =>
        acknowledged.freshAt !== freshAt || acknowledged.version >= version + SAVE_EVERY_WRITES;
      await bell.until(isDue, this.#end.signal);
    }
  }

  async #save(ending: Partial<Checkpoint> = {}): Promise<void> {
    const { lane, outbox, outlet } = this.#line;
    const { position, freshAt } = outbox.acknowledged;
    const version = Math.max(outbox.version, ...(outlet.links ?? []).map(([stamp]) => stamp));
    await lane.records.save(
      { ...this.#start, position, freshAt, version, links: outlet.links, ...ending },
      this.#lease,
    );
    if (performance.now() - this.#markedAt < MARK_EVERY_MS) return;
    this.#markedAt = performance.now();
    await lane.records.mark({ at: await lane.route.tasks.now(), position }, this.#lease);
  }

  async #obey(): Promise<void> {
    const { records } = this.#line.lane;
    const running = new Map<string, AbortController>();
    try {
      for (const { signal } = this.#end; !signal.aborted; await records.changed.nap(CONTROL_LOOK_MS, signal)) {
        const { paused, orders } = await records.control();
        if (paused) return this.#end.abort();
        const tokens = new Set(Object.values(orders).map(({ token }) => token));
        for (const [token, errand] of running) if (!tokens.has(token) && running.delete(token)) errand.abort();
        for (const [key, order] of Object.entries(orders)) {
          if (!running.has(order.token)) running.set(order.token, this.#carryOut(key, order));
        }
      }
    } finally {
      for (const errand of running.values()) errand.abort();
    }
  }

  #carryOut(key: string, order: Order): AbortController {
    const withdrawn = new AbortController();
    const save = async (errand: Errand | undefined): Promise<void> => {
      // The checkpoint names the last messages sent, so that their loss is noticed after a restart too.
      await this.#saves.call();
      await this.#line.lane.records.advance(key, order.token, errand, this.#lease);
    };
    const runner = new ErrandRunner(this.#line, withdrawn.signal, save);
    const run = (): Promise<void> =>
      this.#throughOutages(() => runner.run(order), withdrawn.signal).then(() => save(undefined));
    // A rebuild drops the draft of the one before, which that one may be publishing.
    const work = order.kind === 'rebuild' ? this.#rebuilt.then(run) : run();
    if (order.kind === 'rebuild') this.#rebuilt = work.catch(() => {});
    this.#spawn(work, withdrawn.signal);
    return withdrawn;
  }

  /** Waits for a server that is down, where ending the run would also stop the changes of the others. */
  #throughOutages<Result>(work: () => Promise<Result>, signal: AbortSignal): Promise<Result> {
    const { lane, session, outbox } = this.#line;
    if (!session.followsThroughOutages) return work();
    const shouldRetry = ({ error, attemptNumber }: { error: Error; attemptNumber: number }): boolean => {
      if (!isKucunError(error, 'UNAVAILABLE')) return false;
      if (attemptNumber === 1) lane.herald.fault('replicating', error);
      outbox.open();
      return true;
    };
    return pRetry(work, { ...THROUGH_OUTAGES, signal, shouldRetry });
  }

  async #watchSink(): Promise<void> {
    const { lane, session } = this.#line;
    do await sleep(SINK_CHECK_EVERY_MS, undefined, { signal: this.#end.signal });
    while ((await lane.prepare(session.fields)) === this.#start.sinkIdentity);
    this.#end.abort();
  }
}
