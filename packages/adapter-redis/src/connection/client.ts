export type Argument = string | number | Buffer;

/** An ioredis 5 or 6 client: `Redis`, with or without Sentinel, or `Cluster`. It must lead to the primary. */
export interface RedisClient {
  readonly status: string;
  call(...parameters: never[]): unknown;
}

export interface RedisOptions {
  client: RedisClient;
  /** Starts every key, after the client's own `keyPrefix`. Default `kucun:`. */
  prefix?: string;
  /** The longest wait of one call, for the connection and the reply together. Default 10 seconds. */
  timeoutMs?: number;
}

/** The part of ioredis that is used. */
export interface Driver {
  readonly status: string;
  readonly isCluster?: boolean;
  readonly options?: { readonly enableAutoPipelining?: boolean; readonly scaleReads?: unknown; readonly role?: string };
  /** The socket, which is another after each reconnect. A Cluster has none. */
  readonly stream?: unknown;
  connect(): Promise<void>;
  call(command: string, args: readonly Argument[]): Promise<unknown>;
  pipeline(commands: Argument[][]): { exec(): Promise<[Error | null, unknown][]> };
}
