import { Emitter, type Fault, type Logger } from '../support/emitter.ts';
import * as input from '../support/input.ts';
import { cancelledAfter, within } from '../support/waiting.ts';
import type { Lane } from './lane.ts';

const LOOK_EVERY_MS = 500;
const COOL_DOWN_MS = 5000;
const MODES = ['auto', 'replica', 'fallback'] as const;

export type ReadMode = (typeof MODES)[number];
export type ReadPlace = Exclude<ReadMode, 'auto'>;

export interface ReplicaReaderOptions<Query, Value> {
  /** The sink that `replica` reads. Needed if there are several. */
  sink?: string;
  /** The signal fires at `timeoutMs`. */
  replica(query: Query, signal: AbortSignal): Value | Promise<Value>;
  /** The same answer from elsewhere, such as the hot index or MySQL. */
  fallback(query: Query): Value | Promise<Value>;
  /** Default 5 heartbeats. */
  lagMsMax?: number;
  /** The longest wait for the replica. Default 2 seconds. */
  timeoutMs?: number;
}

export interface ReplicaReaderEvents {
  /** This reader's answers now come from the other place. */
  switched: { to: ReadPlace };
  /** The replica failed, and the fallback answered. */
  error: Fault;
}

/** Reads a sink while it is complete, fresh and answering, and the fallback otherwise. It needs no `start()`. */
export class ReplicaReader<Query, Value> extends Emitter<ReplicaReaderEvents> {
  readonly #lane: Lane;
  readonly #options: Required<Omit<ReplicaReaderOptions<Query, Value>, 'sink'>>;
  readonly #modeKey: string;
  #mode: ReadMode = 'auto';
  #place: ReadPlace = 'replica';
  /** These three are by `performance.now()`. */
  #freshUntil = 0;
  #downUntil = 0;
  #lookedAt: number = Number.NEGATIVE_INFINITY;
  #looking: Promise<void> | undefined;
  #wasQuiet = false;

  constructor(lane: Lane, options: ReplicaReaderOptions<Query, Value>, logger: Logger | undefined) {
    super(logger);
    this.#lane = lane;
    this.#modeKey = `${lane.records.prefix}reads`;
    this.#options = {
      replica: input.callback(options.replica, 'replica'),
      fallback: input.callback(options.fallback, 'fallback'),
      lagMsMax: input.wait(options.lagMsMax ?? 5 * lane.route.heartbeatMs, 'lagMsMax', lane.route.heartbeatMs + 1),
      timeoutMs: input.wait(options.timeoutMs ?? 2000, 'timeoutMs', 1),
    };
  }

  /** From the replica while it is complete, fresh and answering; otherwise from the fallback. */
  async read(query: Query): Promise<{ value: Value; from: ReadPlace }> {
    const { replica, fallback, timeoutMs } = this.#options;
    if ((await this.#choose()) === 'fallback') return this.#answer('fallback', await fallback(query));
    try {
      return this.#answer('replica', await cancelledAfter(timeoutMs, (signal) => replica(query, signal)));
    } catch (error) {
      if (this.#mode === 'replica') throw error;
      // If the fallback throws too, the query may be at fault, which is no reason to move everyone's load.
      const value = await fallback(query);
      if (performance.now() > this.#downUntil) this.report('reading the replica', error);
      this.#downUntil = performance.now() + COOL_DOWN_MS;
      return this.#answer('fallback', value);
    }
  }

  /** The manual switch, for all readers of this sink. Those in other processes follow within a second. */
  async use(mode: ReadMode): Promise<void> {
    if (!MODES.includes(mode)) throw input.expected('mode', MODES.join(', '), mode);
    await this.#lane.route.tasks.state.set(this.#modeKey, mode);
    await this.#looking;
    this.#mode = mode;
  }

  #answer(from: ReadPlace, value: Value): { value: Value; from: ReadPlace } {
    const switched = from !== this.#place;
    this.#place = from;
    if (switched) this.emit('switched', { to: from });
    return { value, from };
  }

  async #choose(): Promise<ReadPlace> {
    const ageMs = performance.now() - this.#lookedAt;
    const everyMs = Math.min(LOOK_EVERY_MS, this.#lane.route.heartbeatMs / 2);
    if (ageMs > everyMs && !this.#looking) {
      this.#looking = this.#look();
      this.#wasQuiet = ageMs > 2 * everyMs;
    }
    // Under steady load the look runs behind the reads, however slow. After a quiet spell, what is known is too old.
    if (this.#wasQuiet) await this.#looking;
    if (this.#mode !== 'auto') return this.#mode;
    const now = performance.now();
    return now < this.#freshUntil && now > this.#downUntil ? 'replica' : 'fallback';
  }

  async #look(): Promise<void> {
    const { lagMsMax, timeoutMs } = this.#options;
    const askedAt = performance.now();
    try {
      const [mode = 'auto', { complete, lagMs = Infinity }] = await within(
        timeoutMs,
        Promise.all([this.#lane.route.tasks.state.get<ReadMode>(this.#modeKey), this.#lane.status()]),
      );
      this.#mode = mode;
      this.#freshUntil = complete ? askedAt + lagMsMax - lagMs : 0;
    } catch (error) {
      this.report("reading the replica's lag", error);
    }
    this.#lookedAt = performance.now();
    this.#looking = undefined;
  }
}
