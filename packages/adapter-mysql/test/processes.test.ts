import { setTimeout as sleep } from 'node:timers/promises';
import { mysqlStore } from '@kucun/adapter-mysql';
import { expect, test } from 'vitest';
import { describeWith } from '../../../test/servers/index.ts';
import { eventually, OK, startScript, unique, useDatabase } from './fixture.ts';

describeWith('mysql', 'real processes', () => {
  const db = useDatabase();

  async function startSeller(options = {}) {
    const { child, message, ended } = startScript('seller', { url: db.url, ...options });
    await message();
    const send = (calls) => {
      child.send(calls);
      return message();
    };
    return { send, freeze: () => child.kill('SIGSTOP'), kill: () => child.kill('SIGKILL') && ended };
  }

  const times = (count, make) => Array.from({ length: count }, (_, n) => make(n));

  test('four of them never oversell, deadlock or apply an id twice', async () => {
    const { ledger, command, hold, level } = await db.shop({ stock: { RARE: 10, A: 4000, B: 4000 } });
    const sellers = await Promise.all(times(4, () => startSeller()));
    async function race(count, call) {
      const told = await Promise.all(sellers.map(({ send }, seller) => send(times(count, (n) => call(seller, n)))));
      const counts = {};
      for (const outcome of told.flat()) counts[outcome] = (counts[outcome] ?? 0) + 1;
      return counts;
    }

    const buy = (seller, n) => ['reserve', command(`rare-${seller}-${n}`, { RARE: 1 })];
    expect(await race(25, buy)).toEqual({ ok: 10, insufficient: 90 });

    for (let round = 0; round < 20; round++) {
      const basket = (seller) => (seller % 2 ? { A: 1, B: 1 } : { B: 1, A: 1 });
      const crosswise = (seller, n) => ['reserve', command(`${round}-${seller}-${n}`, basket(seller))];
      expect(await race(50, crosswise)).toEqual({ ok: 200 });
    }

    expect(await race(50, (_, n) => ['commit', hold(`0-0-${n}`)])).toEqual({ ok: 50, replayed: 150 });

    for (let round = 0; round < 10; round++) {
      // No row exists yet that could be locked.
      const firstReceipt = (seller, n) => [
        'receive',
        command(`po-${round}-${seller}-${n}`, { [`NEW-${round}-${n}`]: 1 }),
      ];
      expect(await race(10, firstReceipt)).toEqual({ ok: 40 });
      expect(await level(`NEW-${round}-0`)).toEqual([4, 0]);
    }
    expect([await level('RARE'), await level('A')]).toEqual([
      [10, 10],
      [3950, 3950],
    ]);
    expect(await ledger.verify()).toMatchObject({ ok: true });
  }, 60_000);

  test('one with a wrong clock and time zone holds as long as asked, and its holds expire after it dies', async () => {
    const tablePrefix = unique('dead');
    const { ledger, command, hold, location } = await db.shop({ tablePrefix, stock: { A: 2 } });
    await ledger.close();
    const seller = await startSeller({ tablePrefix, clockErrorMs: 3_600_000, timeZone: 'America/Los_Angeles' });
    const orders = [command('long', { A: 1 }, { ttlMs: 600_000 }), command('short', { A: 1 }, { ttlMs: 200 })];
    expect(await seller.send(orders.map((order) => ['reserve', order]))).toEqual(['ok', 'ok']);
    await seller.kill();
    await sleep(200);

    const pool = db.pool({ timezone: '+09:00', session: "SET time_zone='-03:30'" });
    const next = await db.shop({ pool, tablePrefix, location });
    expect(await next.level('A')).toEqual([2, 1]);
    expect(await next.ledger.reserve(command('next', { A: 1 }))).toEqual(OK);
    const [{ now }] = await db.query('SELECT UNIX_TIMESTAMP() * 1000 AS now');
    const leftMs = (await next.ledger.reservation(hold('long'))).expiresAt - now;
    expect(leftMs).toBeGreaterThan(540_000);
    expect(leftMs).toBeLessThan(601_000);
  });

  test('one that freezes half-way through a batch loses its locks, so others sell on', async () => {
    const { ledger, command } = await db.shop({ stock: { A: 1 }, timeoutMs: 20_000 });
    const proxy = await db.proxy();
    const seller = await startSeller({ url: proxy.url, timeoutMs: 5000 });
    const halfway = proxy.dropReply('INTO `kucun_journal`', { hang: true });
    seller.send([['reserve', command('frozen', { A: 1 })]]).catch(() => {});
    await halfway;
    seller.freeze();
    expect(await ledger.reserve(command('order', { A: 1 }))).toEqual(OK);
  });

  test('two migrate at once and one is killed half-way: the schema ends whole', async () => {
    const tablePrefix = unique('half');
    const proxy = await db.proxy();
    const doomed = await startSeller({ url: proxy.url, tablePrefix });
    const halfway = proxy.dropReply(`EXISTS \`${tablePrefix}journal\``, { hang: true });
    doomed.send([['migrate']]).catch(() => {});
    await halfway;

    const store = mysqlStore({ pool: db.pool(), tablePrefix });
    const migrating = store.migrate();
    const waiting = "SELECT 1 FROM performance_schema.processlist WHERE db=DATABASE() AND state='User lock'";
    await eventually(async () => expect(await db.query(waiting)).toHaveLength(1));
    expect(await store.checkSchema()).toMatchObject({ ok: false, version: 0 });
    await doomed.kill();
    await migrating;
    expect(await store.checkSchema()).toMatchObject({ ok: true });
    expect(await (await db.shop({ tablePrefix, stock: { A: 1 } })).level('A')).toEqual([1, 0]);
  });

  test.each(['memory', 'MySQL'])('a script on %s gets its answers, then ends by itself in silence', async (kind) => {
    const { ended } = startScript('guest', { url: kind === 'MySQL' ? db.url : undefined, location: unique('shop') });
    expect(await ended).toEqual({ code: 0, stdout: '{"reserved":1,"untouched":true}\n', stderr: '' });
  });
});
