import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { Client } from '@elastic/elasticsearch';
import { esSnapshotSource, esSnapshots } from '@kucun/adapter-es';
import { createLedger, createSnapshotJob, memoryStore, type SnapshotTask } from '@kucun/core';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ROOT } from '../../../scripts/workspaces.ts';
import {
  createDatabase,
  describeWith,
  type PrivateServer,
  serverUrl,
  startSearch,
} from '../../../test/servers/index.ts';
import { folded, listed, Trade } from '../../core/test/snapshot-support.ts';
import { collect } from '../../testing/src/waiting.ts';
import { indexPrefix, type Meddler, searchClient, startFront } from './fixture.ts';
import { openShop, type ShopSite } from './scripts/snapshot-shop.ts';

const date = '2030-01-01';
const until = <Result>(check: () => Promise<Result>) => vi.waitFor(check, { timeout: 120_000, interval: 20 });

async function killWorkerAndResume(where: Pick<ShopSite, 'search' | 'prefix' | 'redis'>, server?: PrivateServer) {
  const [east, west] = [await createDatabase(), await createDatabase()];
  onTestFinished(async () => void (await Promise.all([east.drop(), west.drop()])));
  const site = { ...where, east: east.url, west: west.url };
  const { options, close } = await openShop(site);
  onTestFinished(close);
  const job = createSnapshotJob(options);
  onTestFinished(() => job.stop());
  const trade = new Trade(options.ledger, 3, 600);
  await trade.open();
  const stopTrade = trade.keepGoing(1);
  onTestFinished(stopTrade);

  const script = 'packages/adapter-es/test/scripts/snapshot-worker.ts';
  const worker = spawn(process.execPath, ['--import', './scripts/source.mjs', script, JSON.stringify(site)], {
    cwd: ROOT,
    stdio: 'inherit',
  });
  onTestFinished(() => void worker.kill('SIGKILL'));
  const taskWhere = (holds: (task: SnapshotTask) => boolean) =>
    until(async () => {
      const task = await job.task({ date });
      if (!task || !holds(task)) throw new Error(`The task is ${JSON.stringify(task)}`);
      return task;
    });
  const { cut } = await taskWhere(({ read }) => read.saleable >= 600);
  expect(await collect(job.rows({ date }))).toEqual([]);
  worker.kill('SIGKILL');
  await once(worker, 'exit');
  await server?.kill();
  await job.start();
  await taskWhere(({ restarts }) => restarts > 0);
  if (server) await Promise.all([stopTrade(), server.restart()]);
  const task = await taskWhere(({ state }) => state !== 'running');
  await stopTrade();
  expect(task).toMatchObject({ state: 'done', exact: true, cut });
  expect(task.worker).toMatch(new RegExp(`:${process.pid}$`));
  expect(await listed(job.rows({ date }))).toEqual(await folded(options.ledger, cut));
}

describeWith(['mysql', 'private search'], 'a snapshot of two databases under writes and transfers', () => {
  test('equals the folded journal after kill -9 of its worker and of the search server', {
    timeout: 240_000,
  }, async () => {
    const server = await startSearch();
    onTestFinished(() => server.stop());
    await killWorkerAndResume({ search: server.url, prefix: 'stock' }, server);
  });
});

describeWith(['mysql', 'redis', 'search'], 'a snapshot through Redis Streams', () => {
  test('equals the folded journal after kill -9 of its worker', { timeout: 240_000 }, async () => {
    await killWorkerAndResume({ search: serverUrl('search'), prefix: indexPrefix(), redis: serverUrl('redis') });
  });
});

describeWith('search', 'snapshots in a search server', () => {
  async function newLedger() {
    const ledger = createLedger({ store: memoryStore() });
    await ledger.receive({ id: '1', location: 'main', lines: ['A', 'B', 'C'].map((sku) => ({ sku, quantity: 2 })) });
    return ledger;
  }

  /** Keeps the first row of a bulk from the server, `times` times. */
  const refusing =
    (status: number, times: number): Meddler =>
    async ({ url, body }, forward) => {
      if (!url.includes('_bulk') || !body.includes('"sku"') || times-- <= 0) return forward();
      const rest = await forward(
        body
          .split(/(?<=\n)/)
          .slice(2)
          .join(''),
      );
      return {
        status: 200,
        body: {
          errors: true,
          items: [{ index: { status, error: { type: 'no', reason: 'not now' } } }, ...rest.body.items],
        },
      };
    };

  test('a plain client reads the day by its name, with a strict mapping; a row that was put off is sent again', async () => {
    const [client, prefix] = [new Client({ node: await startFront(refusing(429, 1)) }), indexPrefix()];
    const job = createSnapshotJob({ ledger: await newLedger(), snapshots: esSnapshots({ client, prefix }) });
    for (const _ of [1, 2])
      expect(await job.run({ date })).toMatchObject({ state: 'done', rows: 3, onHand: 6, restarts: 0 });
    const reader = searchClient();
    for (const index of [`${prefix}_20300101`, `${prefix}*`]) expect((await reader.count({ index })).count).toBe(3);
    await expect(reader.index({ index: `${prefix}_20300101`, document: { colour: 'red' } })).rejects.toThrow('strict');
  });

  test('a row that is rejected is not counted as written, and nothing is published', async () => {
    const client = new Client({ node: await startFront(refusing(400, 1)) });
    const job = createSnapshotJob({
      ledger: await newLedger(),
      snapshots: esSnapshots({ client, prefix: indexPrefix() }),
    });
    await expect(job.run({ date })).rejects.toThrow('rejected 1 rows');
    expect([await job.task({ date }), await job.list()]).toMatchObject([{ state: 'failed', rows: 0 }, []]);
  });

  test.each([
    ['a shard that moved', { error: { type: 'search_phase_execution_exception', reason: 'no context' } }, 3],
    ['a gateway', { message: 'Unknown resource.' }, 'UNAVAILABLE'],
  ])('a 404 from %s is not the end of the rows', async (_, body, expected) => {
    let armed = false;
    const node = await startFront(async ({ url }, forward) => {
      if (!armed || !url.includes('_search')) return forward();
      armed = false;
      return { status: 404, body };
    });
    const snapshots = esSnapshots({ client: new Client({ node }), prefix: indexPrefix() });
    const job = createSnapshotJob({ ledger: await newLedger(), snapshots });
    await job.run({ date });
    armed = true;
    const told = collect(job.rows({ date })).then(({ length }) => length);
    expect(await told.catch(({ code }) => code)).toBe(expected);
  });

  test("pages through a host's index whose keys are 64-bit numbers, or missing", async () => {
    const [client, index] = [searchClient(), indexPrefix()];
    const long = { type: 'long' };
    await client.indices.create({ index, mappings: { properties: { sku: long, owner: long, location: long } } });
    const skus = ['1152921504606846977', '1152921504606846978', '1152921504606846979'];
    const add = (sku) => client.index({ index, refresh: true, document: { sku, location: 1, onHand: 1 } });
    for (const sku of skus) await add(sku);
    const request = { owner: null, pageSize: 1, query: (work) => work({}) };
    const read = async () => {
      const found = [];
      for await (const { rows } of esSnapshotSource({ client, index }).pages(request))
        if (found.push(rows[0].sku) > skus.length + 1) break;
      return found;
    };
    expect(await read()).toEqual(skus);
    await add(2 ** 61);
    await expect(read()).rejects.toThrow('sku is a number that JSON rounds');
  });

  test("falls back to a host's index, whose fields have other names or are missing", async () => {
    const [client, index, ledger] = [searchClient(), indexPrefix(), await newLedger()];
    const documents = [
      { item: { code: 'A' }, shop: 'main', qty: 1.5, state: 1, at: '2030-01-01T00:00:00Z' },
      { item: { code: 'A' }, shop: 'main', qty: 2, state: 9 },
      { item: { code: 'A' }, shop: 'north', qty: 3 },
      { item: { code: 'B' }, shop: 'main', qty: 4, dept: 'acme' },
    ];
    await client.bulk({ index, refresh: true, operations: documents.flatMap((document) => [{ index: {} }, document]) });
    vi.spyOn(ledger.store, 'scanLevels').mockRejectedValue(new Error('down'));
    const fields = {
      sku: 'item.code.keyword',
      location: 'shop.keyword',
      owner: 'dept.keyword',
      onHand: 'qty',
      status: 'state',
      updatedAt: 'at',
    };
    const snapshots = esSnapshots({ client, prefix: indexPrefix() });
    const jobOn = (fields: object) =>
      createSnapshotJob({
        ledger,
        snapshots,
        fallback: esSnapshotSource({ client, index, fields, saleable: '1' }),
        pageSize: 1,
        backoffMs: 0,
      });
    const job = jobOn(fields);
    const counts = { saleable: 3, other: 1 };
    expect(await job.run({ date })).toMatchObject({
      state: 'done',
      source: 'elasticsearch',
      exact: false,
      expected: counts,
      written: counts,
      onHand: 10.5,
    });
    expect(await collect(job.rows({ date, saleable: true, location: 'main', sku: 'A' }))).toMatchObject([
      { owner: 'default', onHand: 1.5, updatedAt: Date.UTC(2030, 0) },
    ]);
    expect((await job.run({ date, owner: 'default' })).rows).toBe(3);
    await expect(jobOn({ ...fields, onHand: 'stock' }).run({ date })).rejects.toThrow('onHand must be a number');
  });
});
