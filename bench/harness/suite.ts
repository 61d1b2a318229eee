/** The default export of a file in bench/suites/: its scenarios by name. */
export type Suite = Record<string, Scenario>;

export interface Scenario {
  /** The load, in a line. */
  about: string;
  run(bench: Bench): Promise<void>;
}

/** What one contestant did in one turn. */
export interface Turn {
  /** Orders, rows or whatever else the scenario counts. */
  count: number;
  elapsedMs: number;
  /** Empty for work that has no callers, such as a bulk copy. */
  latenciesMs: number[];
}

export interface Contestant {
  name: string;
  /** Works for about this long, and leaves nothing in flight. */
  turn(durationMs: number): Promise<Turn>;
  /** Throws unless all the work that the turns counted was really done. */
  check(): Promise<void>;
}

export interface Figures {
  name: string;
  count: number;
  perSecond: number;
  slowestTurnPerSecond: number;
  fastestTurnPerSecond: number;
  p50Ms: number;
  p99Ms: number;
}

/** A row of the closing table. With neither bound it is there for information. */
export interface Ratio {
  label: string;
  measured: number;
  atLeast?: number;
  atMost?: number;
  /** The two figures that were divided. */
  detail: string;
}

export interface RaceOptions {
  title?: string;
  /** This race's part of the scenario's time, where a scenario has several. Default 1. */
  share?: number;
}

/** What a scenario is handed. Whatever it makes through this is removed when the scenario ends. */
export interface Bench {
  /** Multiplies the size of large data sets; 1 in a full run. */
  scale: number;
  /** Those of the names that `--only` leaves. */
  chosen<Name extends string>(names: readonly Name[]): Name[];
  /** The URL of a new, empty database on a MySQL with durable settings. */
  mysqlDatabase(): Promise<string>;
  /** A Redis with an append-only file, and a key prefix of one's own. */
  redisSpace(): Promise<RedisSpace>;
  /** Runs when the scenario ends, last in first out. */
  defer(cleanUp: () => unknown): void;
  /** Warms up, times alternating turns, runs each contestant's check and prints the figures. */
  race(contestants: Contestant[], options?: RaceOptions): Promise<Figures[]>;
  /** Adds a row to the closing table. `undefined`, from a contestant that was left out, adds none. */
  record(ratio: Ratio | undefined): void;
}

export interface RedisSpace {
  url: string;
  prefix: string;
}
