import { KucunError } from '../support/errors.ts';
import { allEnded } from '../support/waiting.ts';

/** Resolves once all that was begun is over. */
export type Ending = () => Promise<void>;

/** The signal fires at `stop()`. If it throws, it must leave nothing running. */
export type Beginning = (stopping: AbortSignal) => Promise<Ending>;

export interface Startable {
  start(): Promise<void>;
  stop(): Promise<void>;
}

interface Stretch {
  readonly stop: AbortController;
  readonly begun: Promise<Ending | undefined>;
}

function ignore(): undefined {}

/** Makes `start()` and `stop()` safe to repeat, and safe during each other: the last call wins, and none overlaps another. */
export class Lifecycle implements Startable {
  readonly #begin: Beginning;
  #stretch: Stretch | undefined;
  #stopped: Promise<void> = Promise.resolve();

  constructor(begin: Beginning) {
    this.#begin = begin;
  }

  /** From the call of `start()` until the call of `stop()`, at which it fires. Otherwise `undefined`. */
  get stopping(): AbortSignal | undefined {
    return this.#stretch?.stop.signal;
  }

  /** One that rejects leaves it stopped. */
  async start(): Promise<void> {
    this.#stretch ??= this.#newStretch();
    const stretch = this.#stretch;
    await stretch.begun.catch((error: unknown) => {
      if (this.#stretch === stretch) this.#stretch = undefined;
      throw error;
    });
  }

  stop(): Promise<void> {
    const stretch = this.#stretch;
    if (!stretch) return this.#stopped;
    this.#stretch = undefined;
    this.#stopped = stretch.begun.then((end) => end?.(), ignore);
    stretch.stop.abort(new KucunError('CLOSED', 'The worker is stopping.'));
    return this.#stopped;
  }

  #newStretch(): Stretch {
    const stop = new AbortController();
    const begun = this.#stopped.catch(ignore).then(() => (stop.signal.aborted ? undefined : this.#begin(stop.signal)));
    return { stop, begun };
  }
}

/** Starts all of them or, if one fails, none. */
export async function startAll(workers: readonly Startable[], stopping: AbortSignal): Promise<Ending> {
  const stopAll = async (): Promise<void> => void (await allEnded(workers.map((worker) => worker.stop())));
  try {
    if (!stopping.aborted) await allEnded(workers.map((worker) => worker.start()));
    return stopAll;
  } catch (error) {
    await stopAll();
    throw error;
  }
}
