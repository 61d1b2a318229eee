import { esSink } from '@kucun/adapter-es';
import { createReplicator, memorySource, memoryTasks } from '@kucun/core';
import fc from 'fast-check';
import { expect, it, onTestFinished } from 'vitest';
import { describeWith } from '../../../test/servers/index.ts';
import { indexPrefix, searchClient, startFront } from './fixture.ts';

/** The index forgets a delete at once, not after a minute. */
const FORGETFUL = { gc_deletes: '0s' };

async function setUp(options = {}, fields = {}) {
  const [client, index] = [searchClient(), indexPrefix()];
  const sink = esSink({ client, index, ...options });
  const identity = await sink.prepare(fields);
  async function documents(query = undefined) {
    await client.indices.refresh({ index });
    const { hits } = await client.search({ index, size: 10_000, query });
    return Object.fromEntries(hits.hits.map(({ _id, _source }) => [_id, _source]));
  }
  // Versions are dropped by a clock that ticks five times a second.
  const forget = () => new Promise((resolve) => setTimeout(resolve, 450)).then(() => client.indices.refresh({ index }));
  return { client, index, sink, identity, documents, forget };
}

async function replicating(sink, source, keepMoved = false) {
  const replicator = createReplicator({ name: 'orders', tasks: memoryTasks(), source, sink: { sink, keepMoved } });
  const alerts = [];
  replicator.on('alert', ({ kind }) => alerts.push(kind));
  onTestFinished(() => replicator.stop());
  await replicator.start();
  await replicator.idle();
  return { replicator, alerts };
}

describeWith('search', 'esSink', () => {
  it('keeps a row deleted when its old update comes after the index has forgotten the delete', async () => {
    const { client, index, sink, documents, forget } = await setUp({ settings: FORGETFUL });
    const old = { id: '1', version: 10, row: { state: 'new' } };
    await sink.write([old]);
    await sink.write([{ id: '1', version: 11, row: null }]);
    await forget();
    const sent = [];
    const node = await startFront((exchange, forward) => {
      sent.push(exchange.body);
      return forward();
    });
    await esSink({ client: searchClient(node), index }).write([old, { id: '2', version: 9, row: {} }]);
    expect(Object.keys(await documents())).toEqual(['2']);
    expect(sent.join()).not.toContain('"state"');
    await sink.write([{ ...old, version: 12 }]);
    expect(await client.exists({ index, id: '1' })).toBe(true);
  });

  it('takes back an old update that was held up on its way until the delete was forgotten', async () => {
    const { index, sink, documents, forget } = await setUp({ settings: FORGETFUL });
    const node = await startFront(async ({ body }, forward) => {
      if (body.includes('"state"')) await sink.write([{ id: '1', version: 11, row: null }]).then(forget);
      return forward();
    });
    await esSink({ client: searchClient(node), index }).write([{ id: '1', version: 10, row: { state: 'new' } }]);
    expect(await documents()).toEqual({});
  });

  it('ends with the newest of each row, in whatever order writes come and however often', async () => {
    const { sink, documents } = await setUp();
    const history = Array.from({ length: 120 }, (_, n) => ({
      id: `${n % 20}`,
      version: n + 1,
      row: n % 7 < 3 ? null : { n },
    }));
    const [order] = fc.sample(fc.shuffledSubarray([...history, ...history], { minLength: 240 }), {
      seed: 7,
      numRuns: 1,
    });
    const batches = Array.from({ length: 12 }, (_, at) => order.slice(at * 20, at * 20 + 20));
    const distinct = (batch) => [
      ...new Map(batch.sort((a, b) => a.version - b.version).map((one) => [one.id, one])).values(),
    ];
    await Promise.all(batches.map((batch) => sink.write(distinct(batch))));
    expect(await documents()).toEqual(
      Object.fromEntries(history.slice(-20).flatMap(({ id, row }) => (row ? [[id, row]] : []))),
    );
  });

  it('maps columns so that no value of theirs is rejected, and each can be searched', async () => {
    const fields = { big: 'unsigned', price: 'number', at: 'time', extra: 'json', note: 'text' };
    const { sink, documents } = await setUp({}, fields);
    const rows = [
      {
        big: 1,
        price: '9.50',
        at: '2027-01-02 03:04:05.000001',
        extra: { a: 1 },
        note: '2027-01-02',
        later: '2027-01-02',
      },
      {
        big: '18446744073709551615',
        price: '10.00',
        at: '0000-00-00 00:00:00',
        extra: [{ a: 'x' }, 2],
        note: '🍵'.repeat(20_000),
        later: 'x',
      },
      { big: null, price: null, at: '2027-01-01', extra: 'text', note: '茶'.repeat(8191) },
    ];
    expect(await sink.write(rows.map((row, id) => ({ id: `${id}`, version: 1, row })))).toEqual([]);
    expect(await documents()).toEqual({ ...rows });
    const found = async (query) => Object.keys(await documents(query));
    expect(await found({ range: { price: { gt: 9.9 } } })).toEqual(['1']);
    expect(await found({ range: { at: { gte: '2027-01-02 00:00:00' } } })).toEqual(['0']);
    expect(await found({ term: { big: '18446744073709551615' } })).toEqual(['1']);
  });

  it('names a row that the index rejects, but throws if the index takes no writes at all', async () => {
    const { client, index, sink, documents } = await setUp({
      mappings: { properties: { n: { type: 'byte' } } },
      tries: 1,
    });
    const write = (id, row) => ({ id, version: 1, row });
    const rejections = await sink.write([write('a', { n: 1 }), write('b', { n: 1000 }), write('c', { n: 1n })]);
    expect(rejections).toMatchObject([{ id: 'c' }, { id: 'b', cause: expect.stringMatching(/out of range/) }]);
    expect(Object.keys(await documents())).toEqual(['a']);
    await client.indices.putSettings({ index, settings: { 'blocks.write': true } });
    await expect(sink.write([write('d', {})])).rejects.toMatchObject({ code: 'UNAVAILABLE' });
  });

  it('holds more than 10,000 rows and ids of any length, and sweeps them', async () => {
    const { sink, documents } = await setUp();
    const long = (end) => '茶'.repeat(255) + end;
    const ids = [long('a'), long('b'), ...Array.from({ length: 10_001 }, (_, id) => `${id}`)];
    await sink.write(ids.map((id) => ({ id, version: 1, row: {} })));
    const source = memorySource();
    source.put({ id: long('a') });
    await replicating(sink, source);
    expect(Object.keys(await documents())).toHaveLength(1);
    expect(await sink.get([long('b'), long('a')])).toMatchObject([{ id: long('a'), row: { id: long('a') } }]);
  });

  it('rebuilds behind an alias while rows change, and keeps moved rows and other aliases', async () => {
    const { client, index, sink, identity, documents } = await setUp();
    await client.indices.putAlias({ index, name: `${index}_shop` });
    const source = memorySource();
    for (let id = 0; id < 50; id++) source.put({ id, n: 0 });
    let n = 0;
    // Before each request of the rebuild, a row changes and reaches the old index.
    const node = await startFront(async ({ url }, forward) => {
      if (/\.v-|_aliases/.test(url) && n < 40) {
        expect(Object.keys(await documents()).length).toBeGreaterThanOrEqual(50);
        source.put({ id: ++n, n });
        await replicator.retry({ ids: ['49'] });
      }
      return forward();
    });
    const mappings = { properties: { n: { type: 'keyword' } } };
    const { replicator, alerts } = await replicating(
      esSink({ client: searchClient(node), index, mappings }),
      source,
      true,
    );
    source.move(0);
    for (let round = 0; round < 2; round++) {
      await replicator.rebuild();
      await replicator.idle();
      expect(await documents()).toEqual({
        0: { id: 0, n: 0, kucun_moved: true },
        ...Object.fromEntries(source.rows()),
      });
    }
    const indexes = Object.values(await client.indices.get({ index: `${index}.v-*` }));
    expect(indexes).toMatchObject([{ aliases: { [index]: {}, [`${index}_shop`]: {} }, mappings }]);
    expect([await sink.prepare({}), alerts, n > 5]).toEqual([identity, [], true]);
  });

  it.each([
    ['a search that timed out', '_search?scroll', { timed_out: true }],
    ['a shard that was not refreshed', '_refresh', { _shards: { total: 2, successful: 1, failed: 1 } }],
  ])('starts no rebuild that may lack moved rows, after %s', async (_, path, fault) => {
    const { index, sink } = await setUp();
    await sink.write([{ id: '1', version: 1, row: {}, moved: true }]);
    const node = await startFront(async ({ url }, forward) => {
      const { status, body } = await forward();
      return { status, body: url.includes(path) ? { ...body, ...fault } : body };
    });
    await expect(esSink({ client: searchClient(node), index, tries: 1 }).draft({})).rejects.toThrow('some shards');
  });

  it('writes again what was on its way to the index that a rebuild removed', async () => {
    const { index, documents } = await setUp();
    const gone = { errors: true, items: [{ index: { status: 404, error: { type: 'index_not_found_exception' } } }] };
    let bulks = 0;
    const node = await startFront(async ({ url }, forward) =>
      url.includes('_bulk') && ++bulks === 1 ? { status: 200, body: gone } : forward(),
    );
    await esSink({ client: searchClient(node), index }).write([{ id: '1', version: 1, row: { n: 1 } }]);
    expect(await documents()).toEqual({ 1: { n: 1 } });
  });

  it('replaces the index that the server makes up for a write after its own was deleted', async () => {
    const options = { mappings: { properties: { title: { type: 'text' } } }, settings: { number_of_replicas: 0 } };
    const fields = { shop: 'text', at: 'time', extra: 'json' };
    const { client, index, sink, identity } = await setUp(options, fields);
    const described = async () => Object.values(await client.indices.get({ index }))[0];
    const { properties } = (await described()).mappings;
    const row = { shop: 'a', at: '2027-01-02', extra: { n: 1, share: 0.5, on: true, empty: {} } };
    await client.indices.delete({ index });
    await sink.write([{ id: '1', version: 1, row }]);
    expect(await sink.prepare(fields)).not.toBe(identity);
    const { mappings, settings } = await described();
    expect([mappings.properties, settings.index.number_of_replicas]).toEqual([properties, '0']);
  });

  it('keeps an index that the host has made in the place of its own', async () => {
    const { client, index, sink } = await setUp();
    const properties = { shop: { type: 'text', analyzer: 'simple' } };
    await client.indices.delete({ index });
    await client.indices.create({ index, mappings: { properties } });
    await sink.prepare({ shop: 'text' });
    expect(await client.indices.getMapping({ index })).toMatchObject({ [index]: { mappings: { properties } } });
  });

  it('is filled again if its index is deleted', async () => {
    const { client, index, sink, documents } = await setUp();
    const source = memorySource();
    source.put({ id: 1 });
    const { replicator, alerts } = await replicating(sink, source);
    await replicator.stop();
    await client.indices.delete({ index: [index, `${index}.tombstones`] });
    await replicator.start();
    await replicator.idle();
    expect([await documents(), alerts]).toEqual([{ 1: { id: 1 } }, ['copy']]);
  });
});
