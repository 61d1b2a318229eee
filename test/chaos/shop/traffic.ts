import { setTimeout as sleep } from 'node:timers/promises';
import { BOOKS, type Book } from '../checker/evidence.ts';
import type { Caller } from './caller.ts';
import type { Posting } from './plan.ts';
import { rush } from './rush.ts';
import { type Setting, Story } from './stories.ts';

const TWINS_AT_ONCE = 50;
const STORIES_PER_PROCESS = 10_000_000;
const PROCESSES_PER_SEED = 1000;

async function tell(caller: Caller, setting: Setting): Promise<number> {
  const story = new Story(caller, setting);
  await story.tell();
  return story.commands;
}

/** One process's load: its crowds, its own stories in lanes, and those that all processes begin at the same instant. */
export class Traffic {
  /** Leaves out the stories that other processes tell too. */
  readonly commands: Record<Book, number> = { default: 0, flash: 0 };
  readonly #posting: Posting;
  readonly #callers: Record<Book, Caller>;
  readonly #running: Promise<void>[];
  #stories = 0;
  #isHosting = false;
  #stopped = false;

  constructor(posting: Posting, callers: Record<Book, Caller>) {
    this.#posting = posting;
    this.#callers = callers;
    const { lanes, crowd } = posting;
    const running = BOOKS.flatMap((book) => [
      ...Array.from({ length: lanes[book] }, () => this.#repeat(book, tell)),
      this.#repeat(book, (caller, setting) => rush(caller, setting, crowd[book])),
    ]);
    this.#running = [...running, this.#twins()];
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    await Promise.all(this.#running);
  }

  /** Teller 0 is every process. */
  #setting(teller: number, count: number, at: number): Setting {
    const { seed, startedAt, seasonMs, seasons, holdTtlMs } = this.#posting;
    const number = (seed * PROCESSES_PER_SEED + teller) * STORIES_PER_PROCESS + count;
    return {
      number,
      season: Math.floor((at - startedAt) / seasonMs) % seasons,
      isTwin: teller === 0,
      ttlMs: holdTtlMs,
    };
  }

  #story(book: Book, teller: number, count: number, at: number): Story {
    return new Story(this.#callers[book], this.#setting(teller, count, at));
  }

  /** `play` resolves to how many commands it took. */
  async #repeat(book: Book, play: (caller: Caller, setting: Setting) => Promise<number>): Promise<void> {
    const { beatMs, number } = this.#posting;
    while (!this.#stopped) {
      if (beatMs > 0) await sleep(beatMs - (Date.now() % beatMs));
      const commands = await play(this.#callers[book], this.#setting(number, ++this.#stories, Date.now()));
      this.commands[book] += commands;
    }
  }

  async #twins(): Promise<void> {
    const { twinEveryMs, startedAt } = this.#posting;
    const underWay = new Set<Promise<unknown>>();
    while (!this.#stopped) {
      const tick = Math.floor((Date.now() - startedAt) / twinEveryMs) + 1;
      const at = startedAt + tick * twinEveryMs;
      await sleep(at - Date.now());
      if (underWay.size >= TWINS_AT_ONCE) continue;
      const telling: Promise<unknown> = this.#tellAt(tick, at).finally(() => underWay.delete(telling));
      underWay.add(telling);
    }
    await Promise.all(underWay);
  }

  /** A host's transaction keeps a connection of the ledger's pool, so each process has one at a time. */
  async #tellAt(tick: number, at: number): Promise<void> {
    const { hostedEvery, number } = this.#posting;
    if (tick % hostedEvery !== 0)
      return void (await this.#story(tick % 4 === 1 ? 'flash' : 'default', 0, tick, at).tell());
    if (this.#isHosting) return;
    this.#isHosting = true;
    const isTwin = tick % (2 * hostedEvery) === 0;
    await this.#story('default', isTwin ? 0 : number, isTwin ? tick : ++this.#stories, at).tellHosted();
    this.#isHosting = false;
  }
}
