export type { ItemIds } from '../platform/changes.ts';
export type { ItemResult, PlatformClient, SendResult, ShopItems, TryOptions } from '../platform/client.ts';
export type { PlatformError } from '../platform/errors.ts';
export type { MappingRules } from '../platform/mappings.ts';
export type { PlatformOptions } from '../platform/options.ts';
export type {
  CatalogueQuery,
  FaultKind,
  Mapping,
  Mappings,
  Operation as SyncOperation,
  PlatformFault,
  Product,
  ProductChanges,
  RateLimit,
  ShelfItem,
} from '../platform/protocol.ts';
export type { FailedTry } from '../platform/shipment.ts';
export type { Token, TokenOption } from '../platform/tokens.ts';
export type { Account, Accounts, AccountUpdate, TokenUpdate } from './accounts.ts';
export type { CallItem, SyncCall, SyncCallOptions, SyncItemResult } from './calls.ts';
export type { SyncAlert, SyncCounters, SyncEvents } from './events.ts';
export type { FailureFilter, FailureQuery, Failures, SyncFailure } from './failures.ts';
export type { StuckOrder } from './inbox.ts';
export type { Link, LinkCommand, LinkItem, Shop, ShopFilter, UnlinkCommand } from './links.ts';
export { memorySyncStore } from './memory-sync-store.ts';
export type { OrderEvent, SyncOptions, ValueQuery } from './options.ts';
export type { OrderHandlerOptions } from './order-handler.ts';
export type { SyncStore } from './port.ts';
export type { PlatformStatus, SyncStatus } from './progress.ts';
export type { PushHandler } from './pushes.ts';
export type { FullSyncOptions, FullSyncProgress, PlannedPush } from './shelves.ts';
export { createSyncClient, SyncClient, type SyncResult } from './sync-client.ts';
export type { TokenHandlerOptions } from './token-handler.ts';
