import type { TaskState } from '../tasks/state.ts';
import type { Entry } from './entries.ts';
import type { Rejection } from './sink.ts';

const ROWS_MAX = 1000;
/** A stored value has a limit. */
const BYTES_MAX = 900_000;
const CAUSE_LENGTH_MAX = 400;
const RELOAD_MS = 1000;

interface ParkedRow extends Rejection {
  /** When it was last rejected. */
  readonly at: number;
  readonly version: number;
}

export interface Lot {
  readonly rows: readonly ParkedRow[];
  /** Rejections that found the list full. */
  readonly unlisted: number;
}

const EMPTY: Lot = { rows: [], unlisted: 0 };

function changed(lot: Lot, entries: readonly Entry[], causes: ReadonlyMap<string, string>, at: number): Lot {
  const parked = new Map(lot.rows.map((row) => [row.id, row]));
  for (const { id, version } of entries) {
    if (version < (parked.get(id)?.version ?? 0)) continue;
    const cause = causes.get(id)?.slice(0, CAUSE_LENGTH_MAX);
    if (cause === undefined) parked.delete(id);
    else parked.set(id, { id, cause, at, version });
  }
  let bytes = 0;
  const rows = [...parked.values()].slice(0, ROWS_MAX).filter((row) => {
    bytes += Buffer.byteLength(JSON.stringify(row));
    return bytes < BYTES_MAX;
  });
  return { rows, unlisted: lot.unlisted + parked.size - rows.length };
}

/** The rows that a sink has rejected. A row leaves once a later write of it is taken. */
export class Parking {
  readonly #state: TaskState;
  readonly #key: string;
  #ids: ReadonlySet<string> = new Set();
  #loadedAt: number = Number.NEGATIVE_INFINITY;

  constructor(state: TaskState, prefix: string) {
    this.#state = state;
    this.#key = `${prefix}parked`;
  }

  async lot(): Promise<Lot> {
    return (await this.#state.get<Lot>(this.#key)) ?? EMPTY;
  }

  async ids(): Promise<string[]> {
    return (await this.lot()).rows.map(({ id }) => id);
  }

  /** Notes the outcome of writing these entries. */
  async note(entries: readonly Entry[], rejections: readonly Rejection[]): Promise<void> {
    if (performance.now() - this.#loadedAt > RELOAD_MS) this.#remember(await this.lot());
    if (rejections.length === 0 && (this.#ids.size === 0 || !entries.some(({ id }) => this.#ids.has(id)))) return;
    const causes = new Map(rejections.map(({ id, cause }) => [id, cause]));
    this.#remember(await this.#state.update<Lot>(this.#key, (lot, now) => changed(lot ?? EMPTY, entries, causes, now)));
  }

  /** For a copy or a rebuild, which tries every row again. */
  async forgetUnlisted(): Promise<void> {
    await this.#state.update<Lot>(this.#key, (lot) => (lot?.unlisted ? { ...lot, unlisted: 0 } : undefined));
  }

  #remember({ rows }: Lot = EMPTY): void {
    this.#ids = new Set(rows.map(({ id }) => id));
    this.#loadedAt = performance.now();
  }
}
