import type { KeyRange } from '../store/port.ts';
import { SortedKeys } from '../store/sorted-keys.ts';
import { type Clock, systemClock } from '../support/clock.ts';
import type { TaskRow, TaskRows, TaskStore, TaskWrite } from './port.ts';
import { Tasks } from './tasks.ts';

export interface MemoryTasksOptions {
  /** For tests. Default: this process's. */
  clock?: Clock;
}

/** Text that sorts as its UTF-8 bytes do, which is the servers' order. */
function bytesOf(text: string): string {
  return Buffer.from(text).toString('latin1');
}

export class MemoryTaskStore implements TaskStore {
  readonly #clock: Clock;
  readonly #byKey: Map<string, TaskRow> = new Map();
  readonly #byPlace: Map<string, TaskRow> = new Map();
  readonly #places: SortedKeys = new SortedKeys();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  async read(keys: readonly string[]): Promise<TaskRows> {
    return { now: this.#clock.now(), rows: keys.flatMap((key) => this.#byKey.get(key) ?? []) };
  }

  async scan({ prefix, after, limit }: KeyRange): Promise<TaskRows> {
    const places = this.#places.within({ prefix: bytesOf(prefix), after: after && bytesOf(after), limit });
    return { now: this.#clock.now(), rows: places.flatMap((place) => this.#byPlace.get(place) ?? []) };
  }

  async write({ key, expected, guard, before, stamp, next }: TaskWrite): Promise<boolean> {
    const row = this.#byKey.get(key);
    if (row?.stamp !== expected || this.#clock.now() >= before) return false;
    if (guard && this.#byKey.get(guard.key)?.stamp !== guard.stamp) return false;
    if (row) this.#remove(row);
    if (next) this.#add({ key, stamp, ...next });
    return true;
  }

  #add(row: TaskRow): void {
    const place = bytesOf(row.place);
    this.#byKey.set(row.key, row);
    this.#byPlace.set(place, row);
    this.#places.add(place);
  }

  #remove(row: TaskRow): void {
    const place = bytesOf(row.place);
    this.#byKey.delete(row.key);
    this.#byPlace.delete(place);
    this.#places.delete(place);
  }
}

/** Background work for one process. Nothing outlives it. */
export function memoryTasks({ clock = systemClock }: MemoryTasksOptions = {}): Tasks {
  return new Tasks(new MemoryTaskStore(clock));
}
