// What the author of a platform package needs.

export * as input from '../ledger/input.ts';
export { groupBy } from '../support/pages.ts';
export { createPlatformClient } from './client.ts';
export type * from './protocol.ts';
export * from './wire.ts';
