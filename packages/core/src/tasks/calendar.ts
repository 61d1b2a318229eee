import { Cron } from 'croner';
import { invalidInput, messageOf } from '../support/errors.ts';
import * as input from '../support/input.ts';
import { TimeZone } from '../support/time-zones.ts';

/** The instants of a cron pattern in a time zone. */
export class Calendar {
  readonly #cron: Cron;

  constructor(cron: string, timeZone: string) {
    const pattern = input.text(cron, 'cron', 500);
    const timezone = new TimeZone(input.text(timeZone, 'timeZone', 64)).name;
    try {
      // Without a function, croner starts no timer.
      this.#cron = new Cron(pattern, { timezone });
      if (this.#cron.getOnce() || this.next(0) === Number.POSITIVE_INFINITY) throw new Error('it never recurs');
    } catch (error) {
      throw invalidInput(
        `cron must be a pattern such as "0 3 * * *", not ${JSON.stringify(cron)}: ${messageOf(error)}`,
      );
    }
  }

  /** The first after a time; Infinity if there is none. */
  next(after: number): number {
    return this.#cron.nextRun(new Date(after))?.getTime() ?? Number.POSITIVE_INFINITY;
  }

  /** The last up to `now`, given one that is. It halves the span, since millions may have been missed. */
  latest(known: number, now: number): number {
    let latest = known;
    for (let end = now; this.next(latest) <= now; ) {
      const middle = Math.floor((latest + end) / 2);
      const found = this.next(middle);
      if (found <= now) latest = found;
      else end = middle;
    }
    return latest;
  }
}
