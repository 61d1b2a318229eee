import {
  type Decision,
  type LevelState,
  type Operation,
  type Posting,
  type StoredRecord,
  UNSEEN_LEVEL,
  type View,
} from './port.ts';

export type Verdict = Decision<unknown> | { readonly error: unknown; posting?: undefined; short?: undefined };

/** Decides operations one after another, each on the loaded state plus the postings before it. */
export class Draft implements View {
  readonly now: number;
  readonly postings: Posting[] = [];
  /** The last state of all that the postings touched. */
  readonly levels: Map<string, LevelState> = new Map();
  readonly records: Map<string, StoredRecord> = new Map();
  readonly #loadedLevels: ReadonlyMap<string, LevelState>;
  readonly #loadedRecords: ReadonlyMap<string, StoredRecord | undefined>;

  constructor(
    now: number,
    levels: ReadonlyMap<string, LevelState>,
    records: ReadonlyMap<string, StoredRecord | undefined>,
  ) {
    this.now = now;
    this.#loadedLevels = levels;
    this.#loadedRecords = records;
  }

  level(key: string): LevelState {
    return this.levels.get(key) ?? this.#loadedLevels.get(key) ?? UNSEEN_LEVEL;
  }

  record(key: string): StoredRecord | undefined {
    return this.records.get(key) ?? this.#loadedRecords.get(key);
  }

  decide(operation: Operation): Verdict {
    let decision: Decision<unknown>;
    try {
      decision = operation.decide(this);
    } catch (error) {
      return { error };
    }
    if (decision.posting) this.#add(decision.posting);
    return decision;
  }

  #add(posting: Posting): void {
    this.postings.push(posting);
    for (const change of posting.changes) this.levels.set(change.key, change.after);
    for (const record of posting.records) this.records.set(record.key, record);
  }
}

export function distinct(
  operations: readonly Operation[],
  keysOf: (operation: Operation) => readonly string[],
): string[] {
  const keys = new Set<string>();
  for (const operation of operations) for (const key of keysOf(operation)) keys.add(key);
  return [...keys];
}

export const levelsOf = (operation: Operation): readonly string[] => operation.levels;
export const recordsOf = (operation: Operation): readonly string[] => operation.records;
