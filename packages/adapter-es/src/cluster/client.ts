/** A `Client` from @elastic/elasticsearch 8 or 9. For OpenSearch, make it with `openSearchTransport`. */
export interface EsClient {
  readonly transport: { request(...parameters: never[]): unknown };
}

export interface EsOptions {
  client: EsClient;
  /** The longest wait for each request. Default 30 seconds. */
  timeoutMs?: number;
  /** Of a request that may pass later, including the first. The waits double from 100 ms to 5 s. Default 7. */
  tries?: number;
}

/** The part of the client's transport that is used. */
export interface Driver {
  request(parameters: object, options: object): Promise<{ body: unknown }>;
}
