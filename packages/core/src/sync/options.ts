import type { StockLedger } from '../ledger/stock-ledger.ts';
import type { PlatformClient } from '../platform/client.ts';
import type { Operation, OrderLine, OrderMessage, Value } from '../platform/protocol.ts';
import { DAY_MS } from '../support/clock.ts';
import type { Logger } from '../support/emitter.ts';
import * as input from '../support/input.ts';
import { checkedTtl } from '../tasks/input.ts';
import type { Tasks } from '../tasks/tasks.ts';
import type { SyncStore } from './port.ts';

export interface OrderEvent extends Omit<OrderMessage, 'lines'> {
  /** The same each time that this message is handed over. */
  id: string;
  platform: string;
  /** Absent if the shop is not linked. */
  location?: string;
  /** The id of the order's hold in the ledger. */
  reservation: string;
  /** `sku` and `units` are absent for an item that is not linked. */
  lines: (OrderLine & { sku?: string; units?: number })[];
  receivedAt: number;
}

export interface ValueQuery {
  platform: string;
  shop: string;
  operation: Operation;
  itemId: string;
  /** The last that the host gave. */
  value: Value;
}

export interface SyncOptions {
  ledger: StockLedger;
  tasks: Tasks;
  store: SyncStore;
  /** By any names. An account's name is also its `channel` in the ledger. */
  platforms: Record<string, PlatformClient>;
  /** Tells apart sync clients that share `tasks` but not a store. Default `sync`. */
  name?: string;
  logger?: Logger;
  /** At least 32 characters; needed to store credentials and tokens. In a list, the first encrypts and any decrypts. */
  encryptionKey?: string | readonly string[];
  /** Called at least once for each message, by the active worker. If it throws, it is called again later. */
  onOrder?(event: OrderEvent): unknown;
  /** False leaves the ledger to the host. Default true. */
  applyOrders?: boolean;
  /** Whether refunded goods are for sale again. Default false. */
  restock?: boolean | ((event: OrderEvent) => boolean | Promise<boolean>);
  /** Asked before a value of the host's is sent again. `undefined` keeps the last one, and `null` gives up. */
  currentValue?(query: ValueQuery): Value | null | undefined | Promise<Value | null | undefined>;
  /** The wait before a failure is tried again. It doubles each time, up to an hour. Default 10 seconds. */
  retryAfterMs?: number;
  /** When to send again, counted from a request that got no answer. Default 2 s, 10 s, 1 minute and 5 minutes. */
  recheckAfterMs?: readonly number[];
  /** How long failures that nobody retries, and the ids of handled messages, are kept. Default 30 days. */
  keepMs?: number;
  /** When old records are purged and tokens are looked at. Default every 5 minutes. */
  upkeepCron?: string;
  /** How long a read-back waits for orders on their way before it calls a difference drift. Default 2 seconds. */
  settleMs?: number;
  /** How long a dead worker keeps the others waiting. Default 6 seconds. */
  ttlMs?: number;
}

export type SyncSettings = SyncOptions &
  Required<Omit<SyncOptions, 'logger' | 'encryptionKey' | 'onOrder' | 'currentValue'>>;

export function syncSettingsOf(options: SyncOptions): SyncSettings {
  const { restock = false, recheckAfterMs = [2000, 10_000, 60_000, 300_000] } = input.object(options, 'The options');
  input.part(options.ledger, 'ledger');
  input.part(options.tasks, 'tasks');
  input.part(options.store, 'syncStore', 'store');
  for (const [name, client] of Object.entries(input.object(options.platforms, 'platforms'))) {
    input.part(client, 'platform', `platforms.${input.name(name, "A platform's name")}`);
  }
  for (const hook of ['onOrder', 'currentValue'] as const) if (options[hook]) input.callback(options[hook], hook);
  if (!Array.isArray(recheckAfterMs)) throw input.expected('recheckAfterMs', 'a list', recheckAfterMs);
  return {
    ...options,
    name: input.name(options.name, 'name', 'sync'),
    applyOrders: input.flag(options.applyOrders ?? true, 'applyOrders'),
    restock: typeof restock === 'function' ? restock : input.flag(restock, 'restock'),
    retryAfterMs: input.wait(options.retryAfterMs ?? 10_000, 'retryAfterMs', 1),
    recheckAfterMs: recheckAfterMs.map((ms) => input.wait(ms, 'recheckAfterMs', 1)).sort((left, right) => left - right),
    keepMs: input.wholeNumber(options.keepMs ?? 30 * DAY_MS, 'keepMs', 0, input.DURATION_MS_MAX),
    upkeepCron: options.upkeepCron ?? '*/5 * * * *',
    settleMs: input.wait(options.settleMs ?? 2000, 'settleMs', 0),
    ttlMs: checkedTtl(options.ttlMs),
  };
}
