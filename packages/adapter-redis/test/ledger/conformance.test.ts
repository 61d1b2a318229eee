import { mysqlStore } from '@kucun/adapter-mysql';
import { redisStore } from '@kucun/adapter-redis';
import { ledgerConformance } from '@kucun/testing';
import { Redis } from 'ioredis';
import { Cluster as Cluster5 } from 'ioredis5';
import { createPool } from 'mysql2/promise';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { createDatabase, describeWith, startRedis } from '../../../../test/servers/index.ts';
import { startCluster } from '../../../../test/servers/redis-groups.ts';
import { eventually, MODES } from './fixture.ts';

const setups = [
  { name: 'one Redis, ioredis 6', start: startRedis, connect: ({ url }) => new Redis(url), topics: /./ },
  {
    name: 'a Cluster, ioredis 5 with a keyPrefix and automatic pipelining',
    start: startCluster,
    connect: ({ seeds }) => new Cluster5(seeds, { keyPrefix: 'host:', enableAutoPipelining: true }),
    // Those where a key's slot can matter.
    topics: /^(ids|finding a hold|races|reads|kits|keys: any text)/,
  },
];

for (const { name, start, connect, topics } of setups) {
  describeWith(['mysql', 'private redis'], `redisStore on ${name}`, () => {
    const shared = {};
    beforeAll(async () => {
      shared.server = await start();
      shared.client = connect(shared.server);
      await eventually(() => expect(shared.client.status).toBe('ready'));
      return () => shared.server.stop();
    });
    afterAll(() => shared.client.disconnect());

    describe.each(MODES)('acknowledged by %s', (acknowledge) => {
      const stores = [];
      beforeAll(async () => {
        const database = await createDatabase();
        const pool = createPool(database.url);
        await mysqlStore({ pool }).migrate();
        while (stores.length < 2)
          stores.push(redisStore({ client: shared.client, record: mysqlStore({ pool }), acknowledge }));
        return () => pool.end().then(() => database.drop());
      });
      for (const { name, run } of ledgerConformance({ store: () => stores[0], peer: () => stores[1] })) {
        if (topics.test(name)) test(name, run);
      }
    });
  });
}
