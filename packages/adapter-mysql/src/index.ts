export type { MysqlOptions, MysqlPool } from './database/database.ts';
export type { Migratable, SchemaStatus } from './database/schema.ts';
export { type MysqlStore, type MysqlStoreOptions, mysqlStore } from './ledger/mysql-store.ts';
