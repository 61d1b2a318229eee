export { drizzleTransaction, knexTransaction, prismaTransaction, typeormTransaction } from './bridges.ts';
export type { MysqlOptions, MysqlPool } from './database/database.ts';
export type { Migratable, SchemaStatus } from './database/schema.ts';
export { type MysqlStore, type MysqlStoreOptions, mysqlStore } from './ledger/mysql-store.ts';
export { type MysqlSnapshotSourceOptions, mysqlSnapshotSource } from './snapshot/mysql-source.ts';
export type { StockTable } from './snapshot/stock-table.ts';
export { type MysqlSyncStore, mysqlSyncStore } from './sync/sync-store.ts';
export { type MysqlTasks, mysqlTasks } from './tasks/mysql-tasks.ts';
