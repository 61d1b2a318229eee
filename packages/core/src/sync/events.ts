import type { Shortage } from '../ledger/answers.ts';
import type { Operation, PlatformFault } from '../platform/protocol.ts';
import type { Fault } from '../support/emitter.ts';
import type { SyncFailure } from './failures.ts';

/**
 * - `account`: the platform refuses the credentials, the token or an endpoint.
 * - `token-expiring`: a token ends within a week, and cannot be renewed by itself.
 * - `order-uncovered`: an order took stock that was not there.
 * - `order-unmatched`: an order names a shop or item that is not linked, or the ledger refused its step.
 * - `order-stuck`: a message has failed three times, or has been under way for 30 seconds. It is not given up.
 * - `journal-rewound`: the ledger's database went back in time. Every link is looked at again.
 */
export interface SyncAlert {
  kind: 'account' | 'token-expiring' | 'order-uncovered' | 'order-unmatched' | 'order-stuck' | 'journal-rewound';
  message: string;
  platform?: string;
  shop?: string;
  orderId?: string;
  shortages?: Shortage[];
}

/** Raised in the process that did the work. */
export interface SyncEvents {
  /** Each request that left, with its fault if it failed as a whole. */
  request: { platform: string; endpoint: string; fault?: PlatformFault };
  /** `lagMs` is how long the oldest of the items had been queued. */
  delivered: { platform: string; shop: string; operation: Operation; items: number; lagMs: number };
  /** An item's last try failed, and its record is written. */
  failure: SyncFailure;

  alert: SyncAlert;
  /** This process has become the worker. */
  active: { token: number };
  /** It no longer is. */
  standby: { reason: 'stopped' | 'lost' | 'failed' };
  error: Fault;
}

/** Since this client was made, in this process. */
export interface SyncCounters {
  requests: number;
  failedRequests: number;
  delivered: number;
  /** Changes that were not sent, because the platform had the value. */
  skipped: number;
  failed: number;
  ordersReceived: number;
  ordersRejected: number;
}
