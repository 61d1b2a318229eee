import assert from 'node:assert/strict';
import { Client, Transport } from '@elastic/elasticsearch';
import { esSnapshots, esWaitingOrders, openSearchTransport } from '@kucun/adapter-es';
import { limit, times } from './limit.ts';

const date = '2027-01-02';
const { SEARCH_URL, INDEX_PREFIX } = process.env;
const connect = () => new Client({ node: SEARCH_URL, Transport: openSearchTransport(Transport) });

async function waitingShops(size) {
  const [client, index] = [connect(), `${INDEX_PREFIX}_orders_${size}`];
  const operations = times(size, (shop) => [{ index: {} }, { shop, placedAt: 1.8e12 }]).flat();
  assert(!(await client.bulk({ index, operations, refresh: true })).errors);
  const waiting = esWaitingOrders({ client, index, shopField: 'shop', timeField: 'placedAt', unconfirmed: {} });
  return async () => assert.equal((await waiting()).length, size);
}

async function shownOwners(size) {
  const snapshots = esSnapshots({ client: connect(), prefix: `${INDEX_PREFIX}_${size}` });
  const owners = times(size, (n) => ({ owner: `owner-${n}`, run: `run-${n}` }));
  const { owner, run } = owners.at(-1);
  const key = { owner, location: 'l', sku: 'S', grade: 'standard', type: 'standard', status: 'saleable' };
  const row = { ...key, seller: null, onHand: 1, reserved: 0, available: 1, incoming: 0, updatedAt: 1.8e12 };
  await snapshots.open(date);
  await snapshots.write({ date, run }, [row]);
  await snapshots.tally({ date, run });
  return async () => {
    assert(await snapshots.swap(date, await snapshots.manifest(date), { owners, all: null }));
    assert.equal((await snapshots.search({ date, values: {}, limit: 10 })).length, 1);
  };
}

export const SEARCH_LIMITS = {
  'shops with waiting orders, on the search server': limit(60_000, /^OVERLOADED/, waitingShops, { heapMb: 256 }),
  "owners in a day's snapshot, on the search server": limit(65_536, /^INVALID_INPUT/, shownOwners, { heapMb: 256 }),
};
