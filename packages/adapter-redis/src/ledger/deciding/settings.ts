export interface DecidingSettings {
  readonly drain: boolean;
  readonly backlogMax: number;
  readonly replayWindowMs: number;
  readonly queueSizeMax: number;
}

/** Only a crashed or frozen process keeps a location's lock for this long. */
export const LOCK_MS = 1000;
