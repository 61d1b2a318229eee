import type { Copy } from '../reconciler/copy.ts';
import type { Time } from '../support/clock.ts';
import { Emitter } from '../support/emitter.ts';
import { invalidInput, isKucunError } from '../support/errors.ts';
import * as input from '../support/input.ts';
import { chunks } from '../support/pages.ts';
import { within } from '../support/waiting.ts';
import { type Ending, Lifecycle, startAll } from '../tasks/lifecycle.ts';
import { Duty } from './duty.ts';
import type { Herald, ReplicatorEvents } from './events.ts';
import { Lane, type SinkStatus, type WaitOptions } from './lane.ts';
import { type ReplicatorOptions, type Route, routesOf } from './options.ts';
import { ReplicaReader, type ReplicaReaderOptions } from './reader.ts';
import { REFRESH_IDS_MAX, sinkCopy } from './sink-copy.ts';

const POSITION_LENGTH_MAX = 65_536;
const PREPARE_MS_MAX = 10_000;

export interface SinkChoice {
  /** Default: all of them. */
  sink?: string;
}

/** Either a position from `status()`, or a time. */
export interface RewindOptions extends SinkChoice {
  position?: string;
  time?: Time;
}

export interface ParkedRow {
  sink: string;
  id: string;
  cause: string;
  /** When it was last rejected. */
  at: number;
}

/** Keeps sinks equal to a source. Every method but `start` and `stop` acts on the whole replicator, from any process. */
export class Replicator extends Emitter<ReplicatorEvents> {
  readonly name: string;
  /** For `createReconciler({ copies })`: one for each sink. */
  readonly copies: readonly Copy[];
  readonly #lanes: readonly Lane[];
  readonly #lifecycle: Lifecycle = new Lifecycle((stopping) => this.#begin(stopping));

  constructor(options: ReplicatorOptions) {
    super(input.object(options, 'The options').logger);
    this.#lanes = routesOf(options).map((route) => new Lane(route, this.#heraldOf(route)));
    this.name = options.name;
    this.copies = this.#lanes.map(sinkCopy);
  }

  /** Rejects if the source or `tasks` cannot be used, or a setting is wrong. Later faults are `error` events. */
  start(): Promise<void> {
    return this.#lifecycle.start();
  }

  /** Rejects with all that keeps the source from being read, such as a server's settings. It changes nothing. */
  check(): Promise<void> {
    return (this.#lanes[0] as Lane).withSession(async () => {});
  }

  /** Sends what it has read, saves its place and lets a standby take over. */
  stop(): Promise<void> {
    return this.#lifecycle.stop();
  }

  /** Resolves once all that was committed before the call is in the sinks or parked, and no copy or rewind is left. */
  async idle({ sink, timeoutMs = 60_000, signal }: SinkChoice & WaitOptions = {}): Promise<void> {
    input.wait(timeoutMs, 'timeoutMs', 1);
    await this.#each(sink, (lane) => lane.idle({ timeoutMs, signal }));
  }

  /** Each sink's position, lag and parked rows. */
  status({ sink }: SinkChoice = {}): Promise<SinkStatus[]> {
    return this.#each(sink, (lane) => lane.status());
  }

  /** Resolves once the source is no longer read. It outlasts restarts, and the lag alert stays on. */
  async pause({ sink }: SinkChoice = {}): Promise<void> {
    await this.#each(sink, async (lane) => {
      const { records, route, leaseName } = lane;
      await records.setPaused(true);
      const isStill = async (): Promise<boolean> =>
        !(await records.checkpoint())?.running || !(await route.tasks.holder(leaseName));
      await lane.until(async ({ paused }) => !paused || isStill(), {});
    });
  }

  /** Goes on after `pause()`. */
  async resume({ sink }: SinkChoice = {}): Promise<void> {
    await this.#each(sink, ({ records }) => records.setPaused(false));
  }

  /** Orders that every row changed since then be sent again, as it is now. New changes keep flowing meanwhile. */
  async rewind(options: RewindOptions): Promise<void> {
    const { sink, position, time } = input.object(options, 'The options');
    if ((position === undefined) === (time === undefined)) throw invalidInput('Give either position or time.');
    if (position === undefined) {
      const since = input.since(time, 'time');
      return void (await this.#each(sink, ({ records }) => records.rewindTo(since, false)));
    }
    if (position !== '') input.text(position, 'position', POSITION_LENGTH_MAX);
    if (!(await this.#only(sink ?? this.#lanes[0]?.route.name).withSession((session) => session.canFollow(position)))) {
      throw invalidInput(
        "That position is no longer in the source's log, or is ahead of it. recopy() sends every row.",
      );
    }
    await this.#each(sink, ({ records }) => records.order({ kind: 'rewind', needed: false, position }));
  }

  /** Orders that every row be sent again and extra ones deleted, as after a change to `filter` or `map`. */
  async recopy({ sink }: SinkChoice = {}): Promise<void> {
    await this.#each(sink, ({ records }) => records.order({ kind: 'copy', needed: false }));
  }

  /** Orders that a new index be filled beside the old one and take its name, as after a change to its mappings. */
  async rebuild({ sink }: SinkChoice = {}): Promise<void> {
    const fixed = this.#chosen(sink).find(({ route }) => !route.sink.draft);
    if (fixed) throw invalidInput(`The sink ${fixed.route.name} cannot be rebuilt. recopy() works on any sink.`);
    await this.#each(sink, ({ records }) => records.order({ kind: 'rebuild' }));
  }

  /** Up to 1,000 for each sink; `status()` counts them all. */
  async parked({ sink }: SinkChoice = {}): Promise<ParkedRow[]> {
    const rowsOf = async ({ parking, route }: Lane): Promise<ParkedRow[]> =>
      (await parking.lot()).rows.map(({ id, cause, at }) => ({ sink: route.name, id, cause, at }));
    return (await this.#each(sink, rowsOf)).flat();
  }

  /** Sends these rows again as they are now; by default, all that are parked. Those rejected again stay parked. */
  async retry({ sink, ids }: SinkChoice & { ids?: readonly string[] } = {}): Promise<void> {
    if (ids !== undefined && !(Array.isArray(ids) && ids.every((id) => typeof id === 'string'))) {
      throw input.expected('ids', 'a list of strings', ids);
    }
    await this.#each(sink, async (lane) => {
      const { rows, unlisted } = await lane.parking.lot();
      if (!ids && unlisted > 0) return void (await lane.records.order({ kind: 'copy', needed: false }));
      for (const some of chunks([...new Set(ids ?? rows.map(({ id }) => id))], REFRESH_IDS_MAX))
        await lane.refresh(some, {});
    });
  }

  /** Reads a sink while it is fresh, and a fallback while it lags or is down. */
  reader<Query = void, Value = unknown>(options: ReplicaReaderOptions<Query, Value>): ReplicaReader<Query, Value> {
    return new ReplicaReader(this.#only(input.object(options, 'The options').sink), options, this.logger);
  }

  async #begin(stopping: AbortSignal): Promise<Ending> {
    const fields = await (this.#lanes[0] as Lane).withSession(async (session) => session.fields);
    // A sink that is only down or silent must not keep the others from starting.
    const unlessPassing = (error: unknown): unknown => isKucunError(error, 'INVALID_INPUT') && Promise.reject(error);
    await Promise.all(this.#lanes.map((lane) => within(PREPARE_MS_MAX, lane.prepare(fields)).catch(unlessPassing)));
    const duties = this.#lanes.map((lane) => new Duty(lane));
    return startAll(duties, stopping);
  }

  #chosen(sink: string | undefined): readonly Lane[] {
    return sink === undefined ? this.#lanes : [this.#only(sink)];
  }

  #only(sink: string | undefined): Lane {
    const lane = this.#lanes.find(
      ({ route }) => route.name === sink || (sink === undefined && this.#lanes.length === 1),
    );
    if (lane) return lane;
    throw input.expected('sink', `one of ${this.#lanes.map(({ route }) => route.name).join(', ')}`, sink);
  }

  async #each<Result>(sink: string | undefined, work: (lane: Lane) => Promise<Result>): Promise<Result[]> {
    return Promise.all(this.#chosen(sink).map(work));
  }

  #heraldOf({ replicator, name: sink }: Route): Herald {
    const subject = `${replicator} (${sink})`;
    return {
      alert: (kind, text) => this.alert({ kind, replicator, sink, message: `The replicator ${subject} ${text}` }),
      tell: (event) => this.emit(event, { sink }),
      written: (rows) => this.emit('written', { sink, rows }),
      fault: (during, error) => this.report(`${during} for ${subject}`, error),
    };
  }
}

/** Copies a source to its sinks, and follows its changes from `start()` on. */
export function createReplicator(options: ReplicatorOptions): Replicator {
  return new Replicator(options);
}
