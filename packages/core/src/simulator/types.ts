import type { RateLimit } from '../platform/protocol.ts';

export interface SimulatorOptions {
  /** On 127.0.0.1. Default: any that is free. */
  port?: number;
  /** Of each reply. Default 0. */
  latencyMs?: number;
  /** The most items that it takes in a request. Default: the platform's own. */
  batchSize?: number;
  /** Default: the platform's own. */
  rateLimit?: RateLimit;
  /** How long a caller is barred after it goes over the limit. */
  barMs?: number;
  /** Whether a write to an item that is not on the shelf puts it there, or fails for that item. Default `create`. */
  unknownItems?: 'create' | 'refuse';
  /** For faults that strike a share of the requests. */
  seed?: number;
}

export interface SimulatedItem {
  itemId: string;
  productId: string;
  name?: string;
  stock: number;
  /** In open orders, where the platform counts those apart. A buyer sees `stock - ordered`. */
  ordered: number;
  priceFen?: number;
  listed: boolean;
}

export type ItemChange = Partial<SimulatedItem> & { itemId: string };

export interface SimulatedRequest {
  /** Milliseconds since 1970. */
  at: number;
  operation: string;
  shop: string;
  changes: readonly ItemChange[];
  /** `ok`, or the refusal or fault that it met. */
  outcome: string;
}

export type Refusal = 'signature' | 'token' | 'rate' | 'system' | 'parameter' | 'unknown-item';

export interface InjectedFault {
  /**
   * - `system`, `rate`, `token`: the platform's own error.
   * - `http`: status 503.
   * - `drop`: the connection is cut, and nothing is applied.
   * - `lose-reply`: it is applied, and then the connection is cut.
   * - `late`: no reply, and it is applied only by `landLate()`.
   */
  kind: 'system' | 'rate' | 'token' | 'http' | 'drop' | 'lose-reply' | 'late';
  /** Default: once, or for good if `share` is given. */
  times?: number;
  /** From 0 to 1. */
  share?: number;
  /** Such as `stock`. Default: any. */
  operation?: string;
}

export type OrderStep = 'paid' | 'completed' | 'cancelled' | 'refunded';

export interface SimulatedLine {
  itemId: string;
  quantity: number;
}

export interface SimulatedOrder {
  id: string;
  shop: string;
  lines: readonly SimulatedLine[];
  isOpen: boolean;
}

export interface SimulatedRefund {
  id: string;
  /** Absent for the whole order. */
  lines?: readonly SimulatedLine[];
}

/** A request whose signature is right. */
export interface Understood {
  operation: string;
  /** The quota that it counts against. */
  quota: string;
  shop: string;
  changes?: ItemChange[];
  /** Called once the changes are applied, with those that failed. */
  reply(failed: readonly ItemChange[]): unknown;
}

/** What a push is to tell, and where. */
export interface PushedStep {
  url: string;
  order: SimulatedOrder;
  step: OrderStep;
  refund: SimulatedRefund;
}

export interface SignedPush {
  url: string;
  form: Record<string, string>;
}

export interface PushTarget {
  url: string;
  /** Default: `fetch`. */
  handler?(request: Request): Promise<Response>;
}
