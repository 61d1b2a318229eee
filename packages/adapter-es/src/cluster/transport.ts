// biome-ignore lint/suspicious/noExplicitAny: TypeScript requires it of a class that is extended generically.
type TransportClass = new (...parameters: any[]) => object;

const PLAIN_HEADERS = {
  jsonContentType: 'application/json',
  ndjsonContentType: 'application/x-ndjson',
  accept: 'application/json',
};

/**
 * Lets @elastic/elasticsearch talk to OpenSearch, which has neither Elastic's product header nor its media types.
 *
 *     new Client({ node, Transport: openSearchTransport(Transport) })
 */
export function openSearchTransport<Base extends TransportClass>(Transport: Base): Base {
  return class extends Transport {
    constructor(...[options]: ConstructorParameters<TransportClass>) {
      super({ ...options, productCheck: undefined, vendoredHeaders: PLAIN_HEADERS });
    }
  };
}
