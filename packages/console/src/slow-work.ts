import { atMost } from '@kucun/core/adapter';
import { Objection } from './visit.ts';

const WAIT_MS = 80;
/** Changes have more room, so that viewers' reports cannot keep an operator from mending something. */
const RUNNING_MAX = { report: 3, change: 10 };
const KEPT_MAX = 8;
const KEPT_MS = 60_000;

export interface Report<Result> {
  result: Result;
  startedAt: number;
}

/** Work that may outlast a request: reports over the journal, reruns. Requests for the same work share it. */
export class SlowWork {
  readonly #running: Map<string, Promise<Report<unknown>>> = new Map();
  /** Outcomes that came after their request had been answered. */
  readonly #late: Map<string, { outcome: Promise<Report<unknown>>; until: number }> = new Map();
  readonly #failed: (error: unknown) => void;

  constructor(failed: (error: unknown) => void) {
    this.#failed = failed;
  }

  /** A key's first word is its kind. */
  isRunning(kind: string): boolean {
    return [...this.#running.keys()].some((key) => key.startsWith(`${kind} `));
  }

  /** `undefined` until it is ready. A slow report is kept for a minute, so that asking again finds it. */
  async report<Result>(key: string, work: () => Promise<Result>): Promise<Report<Result> | undefined> {
    const kept = this.#kept<Result>(key);
    if (kept) return kept;
    const outcome = this.#run(key, work);
    const report = await atMost(WAIT_MS, outcome);
    const keep = (): void => {
      this.#late.delete(key);
      this.#late.set(key, { outcome, until: Date.now() + KEPT_MS });
      for (const old of [...this.#late.keys()].slice(0, -KEPT_MAX)) this.#late.delete(old);
    };
    if (!report) outcome.then(keep, keep);
    return report;
  }

  /** The same report, however long it takes. */
  async wait<Result>(key: string, work: () => Promise<Result>): Promise<Result> {
    return (await (this.#kept<Result>(key) ?? this.#run(key, work))).result;
  }

  /** Gives the result, or throws, if the work ends at once. A later failure is logged. */
  async begin<Result>(key: string, work: () => Promise<Result>): Promise<Result | undefined> {
    const outcome = this.#run(key, work, RUNNING_MAX.change);
    const report = await atMost(WAIT_MS, outcome);
    if (!report) outcome.catch(this.#failed);
    return report?.result;
  }

  #kept<Result>(key: string): Promise<Report<Result>> | undefined {
    const late = this.#late.get(key);
    return late && late.until > Date.now() ? (late.outcome as Promise<Report<Result>>) : undefined;
  }

  #run<Result>(
    key: string,
    work: () => Promise<Result>,
    runningMax: number = RUNNING_MAX.report,
  ): Promise<Report<Result>> {
    const running = this.#running.get(key);
    if (running) return running as Promise<Report<Result>>;
    if (this.#running.size >= runningMax) {
      throw new Objection(
        ['Too many long jobs are running. Try again when one has ended.', '运行中的耗时任务过多，请稍后再试。'],
        429,
      );
    }
    const startedAt = Date.now();
    const outcome = work()
      .then((result) => ({ result, startedAt }))
      .finally(() => this.#running.delete(key));
    this.#running.set(key, outcome);
    return outcome;
  }
}
