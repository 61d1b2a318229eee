import type { Item } from './commands.ts';

/** `grade`, `type` and `status` are present only where they are not the default. */
export interface Shortage extends Item {
  requested: number;
  available: number;
}

/** A level where a dated count found another quantity than the books had at its time. */
export interface Variance extends Item {
  expected: number;
  counted: number;
  /** `counted - expected`. */
  variance: number;
}

/** What one location of a sourced order answered. */
export type PartAnswer = Answer & { location: string };

export interface Accepted {
  ok: true;
  /** The command had taken effect before; this call changed nothing. */
  replayed: boolean;
  /** What a forced command took that was not there. */
  shortages?: Shortage[];
  /** Only for a count with `countedAt`. */
  variances?: Variance[];
  /** Only for a step on an order that was sourced from several locations. */
  parts?: PartAnswer[];
}

export type RefusalReason =
  | 'insufficient'
  | 'conflict'
  | 'unknown'
  | 'ambiguous'
  | 'expired'
  | 'released'
  | 'committed'
  | 'exceeds'
  | 'stale'
  | 'unshipped'
  | 'closed';

export type Refused =
  | { ok: false; reason: 'insufficient'; shortages: Shortage[]; parts?: PartAnswer[] }
  | { ok: false; reason: Exclude<RefusalReason, 'insufficient'>; parts?: PartAnswer[] };

/** A refusal changes nothing and does not use up its id. */
export type Answer = Accepted | Refused;

export function accepted(replayed: boolean, shortages?: readonly Shortage[]): Accepted {
  if (!shortages?.length) return { ok: true, replayed };
  return { ok: true, replayed, shortages: shortages.map((shortage) => ({ ...shortage })) };
}

export function refused(reason: Exclude<RefusalReason, 'insufficient'>): Refused {
  return { ok: false, reason };
}
