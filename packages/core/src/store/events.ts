import type { CommandName } from './witness.ts';

/** What a store tells through the ledger's events. Each loss also goes to the logger. */
export interface StoreEvents {
  /** Where a Redis store's reads come from. `record` means that Redis is down or has yet to catch up. */
  'store:reads': { from: 'redis' | 'record'; cause?: unknown };
  /** Who decides for a location, as far as this process has seen. */
  'store:decider': { location: string; decider: 'redis' | 'record'; epoch: number };
  /** Acknowledged commands are gone from the `record` or from `redis`. More may be gone than are known. */
  'store:lost': { from: 'redis' | 'record'; location?: string; missing: CommandName[] };
  /** Redis took these for new, but the record had them already. They count once. */
  'store:duplicates': { location: string; commands: CommandName[] };
}

const NAMED_MAX = 20;

export function lossError({ from, location, missing }: StoreEvents['store:lost']): Error {
  const where = location === undefined ? '' : ` at ${JSON.stringify(location)}`;
  const what = from === 'record' ? 'The database went back in time' : `Redis lost writes${where}`;
  const names = missing.slice(0, NAMED_MAX).map(({ kind, id }) => `${kind} ${JSON.stringify(id)}`);
  const known = missing.length === 0 ? 'none' : `${missing.length}, starting with ${names.join(', ')}`;
  return Object.assign(new Error(`${what}. Commands known to be missing: ${known}. Send them again.`), { missing });
}
