export type { EsClient, EsOptions } from './cluster/client.ts';
export { openSearchTransport } from './cluster/transport.ts';
export { type EsWaitingOrdersOptions, esWaitingOrders } from './reminders/waiting-orders.ts';
export { type EsSinkOptions, esSink } from './sink/es-sink.ts';
export { type EsSnapshotsOptions, esSnapshots } from './snapshot/es-snapshots.ts';
export { type EsSnapshotSourceOptions, esSnapshotSource } from './snapshot/es-source.ts';
