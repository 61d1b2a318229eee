import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { KucunError } from '../support/errors.ts';

export interface LeaseHolder {
  /** Host name and process id. */
  readonly holder: string;
  readonly token: number;
  readonly heartbeatAt: number;
  readonly expiresAt: number;
}

/** What a lease or a running job keeps in its row. It stays after its end, as the floor for the next token. */
export interface Claim extends LeaseHolder {
  readonly id: string;
}

export interface Claimed {
  readonly claim?: Claim;
}

/** Names one claim on one row. */
export interface Fence {
  readonly name: string;
  readonly key: string;
  readonly id: string;
}

/** Tokens follow the server's clock in microseconds, so they still rise when the last one has been lost or swept. */
export function newClaim(last: Claim | undefined, now: number, ttlMs: number): Claim {
  const token = Math.max((last?.token ?? 0) + 1, Math.floor(now * 1000));
  return { id: randomUUID(), holder: `${hostname()}:${process.pid}`, token, ...term(now, ttlMs) };
}

export function term(now: number, ttlMs: number): Pick<Claim, 'heartbeatAt' | 'expiresAt'> {
  return { heartbeatAt: Math.floor(now), expiresAt: Math.ceil(now) + ttlMs };
}

export function ended(claim: Claim): Claim {
  return { ...claim, expiresAt: 0 };
}

/** The row's claim if it is in force, and is the fence's own. */
export function standingClaim(row: Claimed | undefined, now: number, fence?: Fence): Claim | undefined {
  const claim = row?.claim;
  return claim && claim.expiresAt > now && (!fence || fence.id === claim.id) ? claim : undefined;
}

export function leaseLost(name: string, cause?: unknown): KucunError {
  const message = `The lease on ${JSON.stringify(name)} has ended, and another process may hold it. Stop this work.`;
  return new KucunError('LEASE_LOST', message, cause === undefined ? undefined : { cause });
}
