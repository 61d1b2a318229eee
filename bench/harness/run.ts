import { printFigures } from './report.ts';
import { mysqlDatabase, redisSpace } from './servers.ts';
import type { Bench, Contestant, Figures, RaceOptions, Ratio, RedisSpace } from './suite.ts';
import { alternate, type Timing } from './turns.ts';

export interface Settings extends Timing {
  scale: number;
  only: string[] | undefined;
}

export class Run implements Bench {
  readonly scale: number;
  readonly ratios: Ratio[] = [];
  readonly #settings: Settings;
  readonly #deferred: (() => unknown)[] = [];
  #cleaning: Promise<void> = Promise.resolve();

  constructor(settings: Settings) {
    this.#settings = settings;
    this.scale = settings.scale;
  }

  chosen<Name extends string>(names: readonly Name[]): Name[] {
    const chosen = names.filter((name) => this.#settings.only?.includes(name) ?? true);
    if (chosen.length < names.length) {
      console.log(`Left out by --only: ${names.filter((name) => !chosen.includes(name)).join(', ')}.\n`);
    }
    return chosen;
  }

  mysqlDatabase(): Promise<string> {
    return mysqlDatabase(this);
  }

  redisSpace(): Promise<RedisSpace> {
    return redisSpace(this);
  }

  defer(cleanUp: () => unknown): void {
    this.#deferred.push(cleanUp);
  }

  async race(contestants: Contestant[], { title, share = 1 }: RaceOptions = {}): Promise<Figures[]> {
    if (contestants.length === 0) return [];
    const figures = await alternate(contestants, { ...this.#settings, totalMs: this.#settings.totalMs * share });
    for (const contestant of contestants) {
      await contestant.check().catch((cause: unknown) => {
        throw new Error(`${contestant.name} failed its check, so the race is void.`, { cause });
      });
    }
    printFigures(figures, title);
    return figures;
  }

  record(ratio: Ratio | undefined): void {
    if (ratio) this.ratios.push(ratio);
  }

  /** Safe to call during another call, as Ctrl-C does. One failed step does not keep the others from running. */
  cleanUp(): Promise<void> {
    for (const step of this.#deferred.splice(0).reverse()) {
      this.#cleaning = this.#cleaning.then(step).then(
        () => {},
        (error: unknown) => console.error('Cleaning up failed:', error),
      );
    }
    return this.#cleaning;
  }
}
