import type { Item } from './commands.ts';

/** `grade`, `type` and `status` are present only where they are not the default. */
export interface Shortage extends Item {
  requested: number;
  available: number;
}

export interface Accepted {
  ok: true;
  /** The command had taken effect before; this call changed nothing. */
  replayed: boolean;
  /** What a forced command took that was not there. */
  shortages?: Shortage[];
}

export type RefusalReason =
  'insufficient' | 'conflict' | 'unknown' | 'ambiguous' | 'expired' | 'released' | 'committed' | 'exceeds' | 'stale';

export type Refused =
  | { ok: false; reason: 'insufficient'; shortages: Shortage[] }
  | { ok: false; reason: Exclude<RefusalReason, 'insufficient'> };

/** A refusal changes nothing and does not use up its id. */
export type Answer = Accepted | Refused;

export function accepted(replayed: boolean, shortages?: readonly Shortage[]): Accepted {
  if (!shortages?.length) return { ok: true, replayed };
  return { ok: true, replayed, shortages: shortages.map((shortage) => ({ ...shortage })) };
}

export function refused(reason: Exclude<RefusalReason, 'insufficient'>): Refused {
  return { ok: false, reason };
}
