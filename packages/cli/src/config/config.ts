import type { EsClient } from '@kucun/adapter-es';
import type { Migratable, MysqlPool } from '@kucun/adapter-mysql';
import type { RedisClient } from '@kucun/adapter-redis';
import type { ConsoleSettings } from '@kucun/console';
import type { Logger, Parts } from '@kucun/core';

/** What the command line lends a config file. `doctor` examines the servers opened here, and each command closes them. */
export interface Host {
  /** A URL may be `undefined`, so that an environment variable can be passed as it is. It is then an error. */
  mysql(url: string | undefined): Promise<MysqlPool>;
  redis(url: string | undefined): Promise<RedisClient>;
  search(url: string | undefined): Promise<EsClient>;
  /** For what you open yourself. Runs after the ledger is closed, last to first. */
  onClose(close: () => unknown): void;
  /** Writes to stderr, without passwords. */
  logger: Logger;
}

export interface Setup extends Parts {
  /** For `kucun console`. */
  console?: ConsoleSettings;
  /** All that has tables, by names of your choice: `migrate` updates them and `doctor` checks them. */
  schemas?: Readonly<Record<string, Migratable>>;
}

/** Composes the parts, and starts none of them. */
export type Config = (host: Host) => Setup | Promise<Setup>;

/** The default export of `kucun.config.ts`. */
export function defineConfig(config: Config): Config {
  return config;
}
