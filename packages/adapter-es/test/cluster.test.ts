import { inspect } from 'node:util';
import { Client } from '@elastic/elasticsearch';
import { openSearchTransport } from '@kucun/adapter-es';
import { Client as Client8, Transport as Transport8 } from 'elasticsearch8';
import { expect, test } from 'vitest';
import { describeWith, freePort, serverUrl } from '../../../test/servers/index.ts';
import { bulk } from '../src/cluster/bulk.ts';
import { Cluster, undefinedIfAbsent } from '../src/cluster/cluster.ts';
import { indexPrefix, type Meddler, searchClient, startFront } from './fixture.ts';

const put = (id: string, n: unknown) => `${JSON.stringify({ index: { _id: id } })}\n${JSON.stringify({ n })}\n`;
const query = { refresh: true };

async function numbers(cluster: Cluster) {
  const index = indexPrefix();
  await cluster.createIndex(index, { mappings: { properties: { n: { type: 'long' } } } });
  const read = async () =>
    (await cluster.search<{ n: number }>(index, { sort: ['n'] })).hits.hits.map((hit) => hit._source.n);
  return { index, read };
}

const behind = async (meddle: Meddler, options = {}) =>
  new Cluster({ client: new Client({ node: await startFront(meddle) }), ...options });

describeWith('search', 'the search cluster', () => {
  test.each([
    ['9 on OpenSearch', async () => searchClient()],
    [
      '8 on OpenSearch',
      async () => new Client8({ node: serverUrl('search'), Transport: openSearchTransport(Transport8) }),
    ],
    ['9, plain', async () => new Client({ node: await startFront() })],
    ['8, plain', async () => new Client8({ node: await startFront() })],
  ])('client %s: a bulk names what is rejected, and writes the rest', async (_, client) => {
    const cluster = new Cluster({ client: await client() });
    const { index, read } = await numbers(cluster);
    await cluster.createIndex(index, {});
    const actions = [put('a', 1), put('b', 'two'), '{"delete":{"_id":"absent"}}\n', put('茶', 3)];
    expect(await bulk(cluster, actions, { index, query })).toMatchObject([{ at: 1, status: 400 }]);
    expect(await read()).toEqual([1, 3]);
  });

  test('a plain client on OpenSearch is told what it needs', async () => {
    const cluster = new Cluster({ client: new Client({ node: serverUrl('search') }) });
    await expect(cluster.request({ method: 'GET', path: '/' })).rejects.toThrow('openSearchTransport');
  });

  test('only the actions that were put off are sent again, and never count as written', async () => {
    const sizes: number[] = [];
    const cluster = await behind(async ({ url, body }, forward) => {
      if (!url.includes('_bulk')) return forward();
      const lines = body.split(/(?<=\n)/);
      sizes.push(lines.length / 2);
      if (lines.length === 2 && !body.includes('never')) return forward();
      const reply = lines.length > 2 ? await forward(lines.slice(2).join('')) : { body: { items: [] } };
      const busy = { index: { status: 429, error: { type: 'es_rejected_execution_exception', reason: 'busy' } } };
      return { status: 200, body: { errors: true, items: [busy, ...reply.body.items] } };
    });
    const { index, read } = await numbers(cluster);
    expect(await bulk(cluster, [put('a', 1), put('b', 'two'), put('c', 3)], { index, query })).toMatchObject([
      { at: 1 },
    ]);
    expect([sizes, await read()]).toEqual([
      [3, 1],
      [1, 3],
    ]);
    await expect(bulk(cluster, [put('never', 4)], { index, tries: 2 })).rejects.toMatchObject({
      code: 'UNAVAILABLE',
    });
  });

  test('a request that is too large is halved, down to the action that can never fit', async () => {
    const cluster = await behind(async ({ body }, forward) =>
      body.length > 80 ? { status: 413, body: {} } : forward(),
    );
    const { index, read } = await numbers(cluster);
    const actions = [put('a', 1), put('b', 2), put('c'.repeat(90), 3), put('d', 4), put('e', 5)];
    expect(await bulk(cluster, actions, { index, query })).toMatchObject([{ at: 2, status: 413 }]);
    expect(await read()).toEqual([1, 2, 4, 5]);
  });

  test('a silent server times out, and a part of a result is no result', async () => {
    const silent = await behind(() => new Promise(() => {}), { timeoutMs: 50, tries: 2 });
    await expect(silent.search('a', {})).rejects.toMatchObject({ code: 'UNAVAILABLE' });
    const partial = await behind(async () => ({ status: 200, body: { _shards: { total: 2, successful: 1 } } }), {
      tries: 1,
    });
    await expect(partial.search('a', {})).rejects.toThrow('some shards');
  });

  test('knows errors by name on a server whose detailed errors are off', async () => {
    const cluster = await behind(async ({ method }) =>
      method === 'PUT'
        ? { status: 400, body: { error: 'ResourceAlreadyExistsException[index [a/x] already exists]' } }
        : { status: 404, body: { error: 'IndexNotFoundException[no such index [b]]' } },
    );
    await expect(cluster.createIndex('a', {})).resolves.toBeUndefined();
    await expect(cluster.search('b', {}).catch(undefinedIfAbsent)).resolves.toBeUndefined();
  });

  test('an error holds neither the password nor the data', async () => {
    const client = searchClient(`http://user:s3cret@127.0.0.1:${await freePort()}`);
    const error = await bulk(new Cluster({ client, tries: 1 }), [put('private', 1)]).catch((error) => error);
    expect(error.code).toBe('UNAVAILABLE');
    expect(inspect(error, { depth: null })).not.toMatch(/s3cret|private|Basic/);
  });
});
