import { Cluster, Redis } from 'ioredis';
import { Cluster as Cluster5, Redis as Redis5 } from 'ioredis5';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { describeWith } from '../../../../test/servers/index.ts';
import { type RedisCluster, startCluster, startSentinelSet, tell } from '../../../../test/servers/redis-groups.ts';
import { crowd, eventually, idsOf, kept, location, OK, openWorld, order, outcome, times } from './fixture.ts';

const DRIVERS = [
  { version: 5, Redis: Redis5, Cluster: Cluster5 },
  { version: 6, Redis, Cluster },
];

describeWith(['mysql', 'private redis'], 'a Sentinel failover to a replica that missed the last writes', () => {
  test('oversells nothing by default, and is reported where Redis decides, with ioredis 5 and 6', async () => {
    const set = await startSentinelSet();
    onTestFinished(() => set.stop());
    const open = async (driver, mode, options) => {
      const world = await openWorld({ stock: { A: 1_000_000, LAST: 2 }, redisUrl: set.replica.url });
      const shop = await world.open(mode, {
        client: kept(new driver.Redis(set.options)),
        timeoutMs: 30_000,
        ...options,
      });
      await shop.store.warm({ location });
      await shop.ledger.reserve(order('safe', { LAST: 1 }));
      return { world, ...shop };
    };
    const cached = await Promise.all(DRIVERS.map((driver) => open(driver, 'record')));
    const quiet = await Promise.all(DRIVERS.map((driver) => open(driver, 'redis', { drain: false })));
    const busy = await Promise.all(DRIVERS.map((driver) => open(driver, 'redis')));
    await set.replicated();
    // The replica can no longer log in, so it stops where it is.
    await tell(set.replica, 'config', 'set', 'masteruser', 'nobody', 'masterauth', 'wrong');
    await tell(set.primary, 'client', 'kill', 'type', 'replica');
    for (const { ledger } of [...cached, ...quiet])
      expect(await ledger.reserve(order('late', { LAST: 1 }))).toEqual(OK);
    const sales = [...cached, ...busy].map((shop) => ({ ...shop, sale: crowd([shop.ledger], 2) }));
    await Promise.all(sales.map(({ sale }) => sale.sells(20)));
    await set.failOver();

    for (const { ledger, level, heard } of cached) {
      expect(await outcome(ledger.reserve(order('again', { LAST: 1 })))).toBe('insufficient');
      await eventually(() => expect([heard.reads.includes('record'), heard.reads.at(-1)]).toEqual([true, 'redis']));
      expect([await level('LAST'), heard.errors]).toEqual([[2, 2], []]);
    }
    for (const { level, heard } of quiet) {
      await eventually(() => expect(idsOf(heard.lost)).toEqual(['late']));
      expect(await level('LAST')).toEqual([2, 1]);
    }
    for (const { heard } of busy) await eventually(() => expect(heard.lost[0]).toMatchObject({ from: 'redis' }));
    await Promise.all(sales.map(({ sale }) => sale.sells(20).then(sale.stop)));
    for (const { sale, heard, world, level } of sales) {
      // Every order that was answered is in MySQL or was named.
      const named = new Set(idsOf(heard.lost));
      const standing = sale.won.filter((id) => !named.has(id)).length;
      await world.recorded(1_000_000, standing);
      await eventually(async () => expect(await level()).toEqual([1_000_000, standing]));
    }
    expect(sales.slice(0, 2).flatMap(({ sale }) => sale.errors)).toEqual([]);
  }, 120_000);
});

describeWith(['mysql', 'private redis'], 'a Cluster of three', () => {
  let cluster: RedisCluster;
  beforeAll(async () => {
    cluster = await startCluster();
    return () => cluster.stop();
  });

  const keysOn = (node, prefix) => tell(node, 'keys', `${prefix}*`);

  /** Key by key, as `redis-cli --cluster reshard` may, so that callers meet ASK and TRYAGAIN as well as MOVED. */
  async function moveSlot(key, from) {
    const to = cluster.nodes.find((node) => node !== from);
    const slot = await tell(from, 'cluster', 'keyslot', key);
    const [fromId, toId] = await Promise.all([from, to].map((node) => tell(node, 'cluster', 'myid')));
    await tell(to, 'cluster', 'setslot', slot, 'importing', fromId);
    await tell(from, 'cluster', 'setslot', slot, 'migrating', toId);
    for (const name of await tell(from, 'cluster', 'getkeysinslot', slot, 1000)) {
      await tell(from, 'migrate', to.host, to.port, name, 0, 10_000);
    }
    for (const node of new Set([to, from, ...cluster.nodes]))
      await tell(node, 'cluster', 'setslot', slot, 'node', toId);
  }

  const cases = DRIVERS.flatMap((driver) => ['record', 'redis'].map((mode) => ({ ...driver, mode })));
  test.each(cases)(
    'no caller notices a slot that moves: ioredis $version, acknowledged by $mode',
    async ({ Cluster, mode }) => {
      const world = await openWorld({ stock: { A: 1_000_000 }, redisUrl: cluster.nodes[0].url });
      const { ledger, level, heard } = await world.open(mode, { client: kept(new Cluster(cluster.seeds)) });
      const sale = crowd([ledger], 4);
      const hot = async (node) => {
        const hashes = (await keysOn(node, world.prefix)).filter((key) => /:(state|levels)$/.test(key));
        for (const key of hashes) if (await tell(node, 'hexists', key, `|${location}|A`)) return [[key, node]];
        return [];
      };
      for (let moves = 0; moves < 2; moves++) {
        await sale.sells(50);
        const [[key, node]] = (await Promise.all(cluster.nodes.map(hot))).flat();
        await moveSlot(key, node);
        expect(await hot(node)).toEqual([]);
      }
      await sale.sells(50);
      await sale.stop();
      expect(await level()).toEqual([1_000_000, sale.won.length]);
      await world.recorded(1_000_000, sale.won.length);
      expect([sale.errors, heard.errors]).toEqual([[], []]);

      await Promise.all(times(12, (n) => ledger.receive(order('po', { A: 1 }, { location: `shop-${n}` }))));
      for (const node of cluster.nodes) expect(await keysOn(node, world.prefix)).not.toEqual([]);
    },
  );
});
