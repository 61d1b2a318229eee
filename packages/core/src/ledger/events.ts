import type { StoreEvents } from '../store/events.ts';
import type { Fault } from '../support/emitter.ts';
import type { Entry, LevelHold, LevelRow } from './readings.ts';

/** Raised in the process that made the change, once it is committed. To see every process's changes, follow the journal. */
export interface LedgerEvents extends StoreEvents {
  /** Every command that took effect. */
  'stock:changed': Entry;
  /** A saleable level fell to its `lowStock` threshold or below. */
  'stock:low': LevelRow & { threshold: number };
  /** A saleable level fell to nothing available. */
  'stock:sold-out': LevelRow;
  /** A saleable level rose from nothing available. */
  'stock:available': LevelRow;
  /** A hold ran out, and its stock is for sale again. */
  'hold:expired': { reservation: string; owner: string; location: string };
  /** More is held than is on hand. `holds` are the level's open holds, newest first. */
  'hold:at-risk': LevelRow & { holds: LevelHold[] };
  /** Background work or a listener failed. */
  error: Fault;
}
