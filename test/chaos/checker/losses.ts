import type { Calls, Sent } from './calls.ts';
import { commandKey, type Fault } from './evidence.ts';

/** How long before a loss a command may have waited for the drain, and how long after it the old epoch may go on. */
const NEAR_MS = 30_000;

/** What `acknowledge: 'redis'` gives up, and when: only around a fault in which Redis lost writes. */
export class Losses {
  readonly #faults: readonly Fault[];
  readonly #calls: Calls;

  constructor(faults: readonly Fault[], calls: Calls) {
    this.#faults = faults;
    this.#calls = calls;
  }

  isNear(at: number): boolean {
    return this.#faults.some(
      ({ lossy, startedAt, endedAt }) => lossy && at > startedAt - NEAR_MS && at < endedAt + NEAR_MS,
    );
  }

  /** A lost command has to be named by `store:lost`, unless the process that would have named it was killed. */
  accountFor({ command, calls }: Sent): 'named' | 'died with its process' | undefined {
    if (!calls.some(({ sentAt }) => this.isNear(sentAt))) return undefined;
    if (this.#calls.reportedLost.has(commandKey(command))) return 'named';
    const diedSoon = calls.some(({ caller, sentAt }) =>
      this.#faults.some(({ killed, startedAt }) => killed.includes(caller) && startedAt < sentAt + NEAR_MS),
    );
    return diedSoon ? 'died with its process' : undefined;
  }
}
