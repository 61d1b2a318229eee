export type { EsClient, EsOptions } from './cluster/client.ts';
export { openSearchTransport } from './cluster/transport.ts';
