import { setTimeout as sleep } from 'node:timers/promises';
import pRetry from 'p-retry';
import { Random } from '../../../packages/testing/src/random.ts';
import type { PrivateServer } from '../../servers/index.ts';
import { search } from '../../servers/search.ts';
import type { Fault } from '../checker/evidence.ts';
import { FAULTS, type FaultKind } from './faults.ts';
import { snapshotDate } from './finish.ts';
import { MEASURES, type Measure, type Recovery, Stopwatch } from './recovery.ts';
import type { Rig } from './rig.ts';
import { cachePictures } from './witness.ts';

export interface Score {
  /** The run goes on until it has had this many of both. */
  faults: number;
  commands: number;
  /** It then ends with what it has, and is judged as usual. */
  minutesMax: number;
  /** The kinds of one pass through the deck. Default: each as often as its weight. */
  deck?: readonly string[];
  pairsPercent: number;
  /** Whether faults last only a moment, and the next does not wait for the slower copies. */
  brief: boolean;
  log(line: string): void;
}

/** One fault, or two at once, and the recovery from their end. */
export interface Round {
  kinds: string[];
  lastedMs: number;
  recovery: Recovery;
}

/** Longer than the leases of 6 s and the timeouts of 10 s. */
const LONG_MS = 12_000;
const LATE_GAP_MS = 4000;
/** At which shares of the faults the search server is killed. */
const SEARCH_KILLS = [0.15, 0.5];

/** Deals faults from a shuffled deck, so that every kind gets its share. */
export class Conductor {
  readonly #rig: Rig;
  readonly #score: Score;
  readonly #random: Random;
  readonly #stopwatch: Stopwatch;
  /** The last count of each process, dead ones included. */
  readonly #commands: Map<string, number> = new Map();
  #deck: FaultKind[] = [];
  #faults = 0;
  #searchKills = 0;
  /** While the search server is starting again. */
  #restart: { startedAt: number; done: Promise<void>; isDone: boolean } | undefined;

  constructor(rig: Rig, score: Score) {
    this.#rig = rig;
    this.#score = score;
    this.#random = new Random(rig.options.seed);
    this.#stopwatch = new Stopwatch(rig);
  }

  async play(): Promise<void> {
    const { faults, brief } = this.#score;
    await this.#stopwatch.time(MEASURES);
    for (let round = 1; (this.#faults < faults && this.#timeUsed() < 1) || this.#restart; round++) {
      await this.#sellUpTo(this.#faults / faults);
      if (round % (brief ? 4 : 8) === 1) this.#orderSnapshot(round);
      if (brief || round % 4 === 0)
        for (const picture of await cachePictures(this.#rig)) this.#rig.record('pictures', picture);
      await this.#round();
    }
    await this.#sellUpTo(1);
  }

  #timeUsed(): number {
    return (Date.now() - this.#rig.posting.startedAt) / (this.#score.minutesMax * 60_000);
  }

  /** Then faults come in pairs, and the next does not wait for the recovery, which is not timed. */
  #isLate(): boolean {
    return this.#timeUsed() > 0.05 + (0.9 * this.#faults) / this.#score.faults;
  }

  /** Spreads the faults over the commands or, if those come too slowly, over the time. */
  async #sellUpTo(share: number): Promise<void> {
    while ((await this.#countCommands()) < share * this.#score.commands && this.#timeUsed() < share ** 2)
      await sleep(200);
  }

  async #countCommands(): Promise<number> {
    for (const member of this.#rig.members) {
      const counts = await member.ask('commands');
      this.#commands.set(member.name, counts.default + counts.flash);
    }
    return [...this.#commands.values()].reduce((sum, count) => sum + count);
  }

  /** It runs into the next fault. One that fails is never published, so only those that are need judging. */
  #orderSnapshot(round: number): void {
    const running = this.#random.pick(this.#rig.members).ask('snapshot', snapshotDate(round));
    void running.catch(String).then((snapshot) => this.#rig.record('notes', { snapshot }));
  }

  async #round(): Promise<void> {
    const { brief, faults, log } = this.#score;
    const isDue = this.#faults >= faults * (SEARCH_KILLS[this.#searchKills] ?? Infinity);
    if (isDue && !brief && !this.#restart && this.#rig.servers.search) this.#killSearch();
    const endsOutage = this.#restart && (this.#restart.isDone || this.#faults >= faults || this.#timeUsed() >= 1);
    const startedAt = Date.now();
    const kinds = endsOutage ? [await this.#reconnectSearch()] : await this.#strikeSome();
    const lastedMs = Date.now() - startedAt;
    const skipped: Measure[] = brief ? ['index', 'shelves'] : this.#restart ? ['index'] : [];
    const measures = MEASURES.filter((measure) => !skipped.includes(measure));
    const recovery = this.#isLate() ? await sleep(LATE_GAP_MS, {}) : await this.#stopwatch.time(measures);
    this.#rig.record('rounds', { kinds, lastedMs, recovery } satisfies Round);
    const seconds = Math.round((Date.now() - this.#rig.posting.startedAt) / 1000);
    const progress = `${seconds} s, ${this.#faults} faults, ${await this.#countCommands()} commands`;
    log(`${progress}: ${kinds.join(' and ')} for ${lastedMs} ms; recovery ${JSON.stringify(recovery)}`);
  }

  async #strikeSome(): Promise<string[]> {
    const first = this.#draw();
    const kinds = this.#random.chance(this.#isLate() ? 100 : this.#score.pairsPercent)
      ? [first, this.#draw(first)]
      : [first];
    const lastsMs = this.#score.brief ? 600 : this.#random.chance(6) ? LONG_MS : this.#random.between(200, 2000);
    await Promise.all(kinds.map((kind) => this.#strike(kind, lastsMs)));
    return kinds.map(({ name }) => name);
  }

  #draw(beside?: FaultKind): FaultKind {
    const fits = ({ target }: FaultKind): boolean =>
      target !== beside?.target && !(this.#restart && target === 'search');
    if (!this.#deck.some(fits)) {
      const kinds = FAULTS.filter(({ name }) => name !== 'search paused' || this.#rig.servers.search);
      const copiesOf = ({ name, weight }: FaultKind): number => Number(this.#score.deck?.includes(name) ?? weight);
      const cards = kinds.flatMap((kind) => new Array<FaultKind>(copiesOf(kind)).fill(kind));
      while (cards.length > 0) this.#deck.push(...cards.splice(this.#random.between(0, cards.length - 1), 1));
    }
    return this.#deck.splice(this.#deck.findIndex(fits), 1)[0] as FaultKind;
  }

  async #strike({ name, lossy = false, strike }: FaultKind, lastsMs: number): Promise<void> {
    const [rig, random] = [this.#rig, this.#random];
    const first = random.between(0, rig.members.length - 1);
    const victims = [...rig.members.slice(first), ...rig.members.slice(0, first)].slice(0, random.pick([1, 2, 4]));
    const [startedAt, killed] = [Date.now(), []];
    await strike({ rig, random, victims, lastsMs, killed });
    this.#noteFault({ kind: name, killed, lossy, startedAt, endedAt: Date.now() });
  }

  #noteFault(fault: Fault): void {
    this.#faults++;
    this.#rig.record('faults', fault);
  }

  /** Its start is slow, so other faults go on meanwhile. It stays cut off until its recovery can be timed alone. */
  #killSearch(): void {
    const server = this.#rig.servers.search as PrivateServer;
    // On a busy machine its start may outlast the usual wait.
    const done = server
      .restart()
      .catch(() => pRetry(() => search.ping(server.url), { retries: 600, maxTimeout: 1000 }));
    const restart = { startedAt: Date.now(), done, isDone: false };
    done.finally(() => Object.assign(restart, { isDone: true })).catch(() => {});
    for (const { proxies } of this.#rig.members) proxies.search.down();
    this.#restart = restart;
    this.#searchKills++;
  }

  async #reconnectSearch(): Promise<string> {
    const kind = 'search killed';
    await this.#restart?.done;
    for (const { proxies } of this.#rig.members) proxies.search.restore();
    this.#noteFault({ kind, killed: [], lossy: false, startedAt: this.#restart?.startedAt ?? 0, endedAt: Date.now() });
    this.#restart = undefined;
    return kind;
  }
}
