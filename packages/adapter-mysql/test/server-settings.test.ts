import { mysqlStore } from '@kucun/adapter-mysql';
import { createLedger, type StockLedger } from '@kucun/core';
import { createPool, type Pool } from 'mysql2/promise';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createDatabase, describeWith, type PrivateServer, startMysql } from '../../../test/servers/index.ts';
import { eventually, OK, outcome } from './fixture.ts';

const command = (id, lines = [{ sku: 'A', quantity: 1 }]) => ({ id, location: 'shop', lines });

describeWith('private mysql', 'a user with few rights, on a server with small packets in another time zone', () => {
  let server: PrivateServer;
  let admin: Pool;
  let pool: Pool;
  let ledger: StockLedger;

  beforeAll(async () => {
    server = await startMysql({ args: ['--max-allowed-packet=1M', '--default-time-zone=+05:45'] });
    const { name, url } = await createDatabase(server.url);
    admin = createPool(url);
    await admin.query('CREATE USER shop');
    await admin.query(`GRANT SELECT,INSERT,UPDATE,DELETE,CREATE ON ${name}.* TO shop`);
    pool = createPool(url.replace('root@', 'shop@'));
    const store = mysqlStore({ pool });
    await store.migrate();
    ledger = createLedger({ store });
  }, 120_000);

  afterAll(async () => {
    await ledger?.close();
    await Promise.all([pool?.end(), admin?.end()]);
    await server?.stop();
  });

  test('keeps its times in UTC', async () => {
    await ledger.reserve({ ...command('timed', [{ sku: 'T', quantity: 1 }]), force: true });
    const { createdAt } = await ledger.reservation({ reservation: 'timed' });
    expect(Math.abs(createdAt - Date.now())).toBeLessThan(60_000);
  });

  test('splits a batch that is too large, and fails only a command that is too large alone', async () => {
    const lines = (count) =>
      Array.from({ length: count }, (_, n) => ({ sku: `SKU-${n}`.padEnd(255, '.'), quantity: 1 }));
    const receipts = Array.from({ length: 30 }, (_, n) => command(`po-${n}`, lines(n === 9 ? 6000 : 200)));
    const told = await Promise.all(receipts.map((receipt) => outcome(ledger.receive(receipt))));
    expect(told).toEqual(receipts.map((_, n) => (n === 9 ? 'INVALID_INPUT' : 'ok')));
    expect(await ledger.verify()).toMatchObject({ ok: true });
  });

  test('reads in parts what is too long for one statement, and costs no neighbour or host its connection', async () => {
    const lines = Array.from({ length: 3000 }, (_, n) => ({ sku: `${n}`.padEnd(255, '茶'), quantity: 1 }));
    await ledger.receive(command('last', lines.slice(-1)));
    const [levels, ...holds] = await Promise.all([
      ledger.levels(lines.map(({ sku }) => ({ location: 'shop', sku }))),
      ...lines.slice(0, 1000).map(({ sku }) => ledger.reservation({ location: 'shop', reservation: sku })),
    ]);
    expect([levels.findIndex(({ onHand }) => onHand === 1), holds.filter(Boolean)]).toEqual([2999, []]);
    const both = [command('long', lines), command('short', [{ sku: 'N', quantity: 1 }])];
    expect(await Promise.all(both.map((one) => outcome(ledger.receive(one))))).toEqual(['INVALID_INPUT', 'ok']);
    const transaction = await pool.getConnection();
    await transaction.beginTransaction();
    expect(await outcome(ledger.receive(both[0], { transaction }))).toBe('INVALID_INPUT');
    await transaction.commit();
    transaction.release();
  });

  test('gives not even a refusal while it is read-only, as a replica is', async () => {
    // From now on orders for this level are first tried with a plain read, which a replica would answer.
    expect(await outcome(ledger.reserve(command('order')))).toBe('insufficient');
    await admin.query('SET GLOBAL super_read_only=1');
    const told = await outcome(ledger.reserve(command('order')));
    await admin.query('SET GLOBAL read_only=0');
    expect(told).toBe('UNAVAILABLE');
  });

  test('keeps every acknowledged sale through a crash, and each other one whole or not at all', async () => {
    expect(await ledger.receive(command('stock', [{ sku: 'A', quantity: 1e6 }]))).toEqual(OK);
    const told = new Map();
    async function till(name) {
      for (let n = 0, last = 'ok'; last === 'ok'; n++) {
        last = await outcome(ledger.deduct(command(`${name}-${n}`)));
        told.set(`${name}-${n}`, last);
      }
    }
    const selling = Promise.all([1, 2, 3, 4, 5, 6, 7, 8].map(till));
    await eventually(() => expect(told.size).toBeGreaterThan(100));
    await server.kill();
    await selling;
    await server.restart();

    const allowed = { ok: ['replayed'], UNAVAILABLE: ['ok'], OUTCOME_UNKNOWN: ['ok', 'replayed'] };
    const resend = async ([id, first]) => expect(allowed[first]).toContain(await outcome(ledger.deduct(command(id))));
    await Promise.all([...told].map(resend));
    expect(await ledger.level({ location: 'shop', sku: 'A' })).toMatchObject({ onHand: 1e6 - told.size });
    expect(await ledger.verify()).toMatchObject({ ok: true });
  }, 120_000);
});
