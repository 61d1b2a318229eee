import { Random } from './random.ts';

const realImmediate = setImmediate;
/** Node runs all ticks and microtasks between two immediates, so one turn of its loop can serve many events. */
const EVENTS_PER_TURN = 200;
const EVENTS_MAX = 2_000_000;
export const START_AT = Date.UTC(2027, 0, 2, 8);

/** A process, or the world around the processes. No promise is shared between two: they meet only through events. */
export class Actor {
  readonly name: string;
  /** How far its wall clock is off. */
  readonly skewMs: number;
  alive = true;
  pausedUntil = 0;
  /** Timers and requests that would keep a Node process from exiting. */
  refs = 0;
  intervals = 0;
  requests = 0;
  /** Called after each of its events that leaves nothing to keep it alive. */
  onIdle: (() => void) | undefined;

  constructor(name: string, skewMs = 0) {
    this.name = name;
    this.skewMs = skewMs;
  }
}

export interface Event {
  at: number;
  order: number;
  readonly actor: Actor;
  /** `undefined` once it is called off. */
  run: (() => void) | undefined;
}

function isBefore(left: Event, right: Event): boolean {
  return left.at < right.at || (left.at === right.at && left.order < right.order);
}

/** Virtual time. It runs one event at a time, with all the promises that follow from it, and so knows whose code is running. */
export class Scheduler {
  readonly random: Random;
  readonly world: Actor = new Actor('world');
  current: Actor = this.world;
  /** Milliseconds since the start. */
  now = 0;
  events = 0;
  /** Of every event's time and actor, and every line of the trace. */
  digest = 0;
  readonly #heap: Event[] = [];
  readonly #print: ((line: string) => void) | undefined;
  #order = 0;

  constructor(seed: number, print?: (line: string) => void) {
    this.random = new Random(seed);
    this.#print = print;
  }

  /** The servers' clock. */
  get date(): number {
    return START_AT + Math.floor(this.now);
  }

  after(delayMs: number, actor: Actor, run: () => void): Event {
    return this.#push({ at: this.now + delayMs, order: 0, actor, run });
  }

  /** For the world's own code. */
  sleep(delayMs: number): Promise<void> {
    return new Promise((resolve) => this.after(delayMs, this.world, resolve));
  }

  trace(text: string): void {
    this.#mix(text);
    this.#print?.(`${this.now.toFixed(2).padStart(9)} ${this.current.name.padEnd(7)} ${text}`);
  }

  /** Runs events until the story, which starts as the world's, has ended. */
  run<Result>(story: () => Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      let finish: (() => void) | undefined;
      const failed = (error: unknown): void => {
        finish = (): void => reject(error);
      };
      const step = (): void => {
        try {
          if (!finish) this.#step();
        } catch (error) {
          failed(error);
        }
      };
      const turn = (): void => {
        if (finish) return void finish();
        for (let count = 0; count < EVENTS_PER_TURN; count++) realImmediate(step);
        realImmediate(turn);
      };
      story().then((result) => {
        finish = (): void => resolve(result);
      }, failed);
      realImmediate(turn);
    });
  }

  #step(): void {
    const last = this.current;
    if (last.alive && last.refs === 0) last.onIdle?.();
    for (;;) {
      const event = this.#pop();
      if (!event) throw new Error('Nothing is left to run, but the story has not ended.');
      const { at, actor, run } = event;
      if (!run || !actor.alive) continue;
      if (actor.pausedUntil > at) {
        event.at = actor.pausedUntil;
        this.#push(event);
        continue;
      }
      if (++this.events > EVENTS_MAX) throw new Error(`${actor.name} never comes to rest.`);
      this.now = at;
      this.current = actor;
      this.digest = Math.imul(this.digest ^ (at * 1000), 16_777_619);
      this.#mix(actor.name);
      return void run();
    }
  }

  #mix(text: string): void {
    for (let index = 0; index < text.length; index++)
      this.digest = Math.imul(this.digest ^ text.charCodeAt(index), 16_777_619);
  }

  #push(event: Event): Event {
    const heap = this.#heap;
    event.order = this.#order++;
    let place = heap.length;
    while (place > 0 && isBefore(event, heap[(place - 1) >> 1] as Event)) {
      heap[place] = heap[(place - 1) >> 1] as Event;
      place = (place - 1) >> 1;
    }
    heap[place] = event;
    return event;
  }

  #pop(): Event | undefined {
    const heap = this.#heap;
    const first = heap[0];
    const last = heap.pop();
    if (!last || last === first) return first;
    let place = 0;
    for (let child = 1; child < heap.length; child = 2 * place + 1) {
      if (child + 1 < heap.length && isBefore(heap[child + 1] as Event, heap[child] as Event)) child++;
      if (!isBefore(heap[child] as Event, last)) break;
      heap[place] = heap[child] as Event;
      place = child;
    }
    heap[place] = last;
    return first;
  }
}
