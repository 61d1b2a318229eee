import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { describeWith } from '../../../test/servers/index.ts';
import { outcome, unique, useDatabase } from './fixture.ts';

/** A pool at the far end of a slow link, which notes the statements that it sends. */
function distant(pool, statements, delayMsOf = (_) => 20) {
  return {
    async getConnection() {
      const connection = await pool.getConnection();
      const query = connection.query.bind(connection);
      connection.query = async (statement, values) => {
        const sql = statement.sql ?? statement;
        statements.push(sql);
        await sleep(delayMsOf(sql));
        return query(statement, values);
      };
      return connection;
    },
  };
}

describeWith('mysql', 'processes that want the same levels', () => {
  const db = useDatabase();

  test('go back to queueing for them after a stall, even if their batches are slow', async () => {
    const [location, statements, told] = [unique('shop'), [], new Set()];
    const skus = ['A', 'B', 'C', 'D', 'E', 'F'];
    const { ledger, command } = await db.shop({ location, stock: Object.fromEntries(skus.map((sku) => [sku, 1e6])) });
    const host = await db.begin();
    await ledger.deduct(command('host', { C: 1 }), { transaction: host });

    const count = (pattern) => statements.filter((sql) => pattern.test(sql)).length;
    const until = async (isMet) => {
      while (!isMet()) await sleep(10);
    };
    let [orders, selling] = [0, true];
    const sell = async (shop, seller) => {
      while (selling) {
        const basket = { [skus[seller % 6]]: 1, [skus[++orders % 6]]: 1 };
        told.add(await outcome(shop.ledger.deduct(command(`order-${orders}`, basket))));
      }
    };
    const open = () => db.shop({ location, pool: distant(db.pool(), statements), timeoutMs: 25_000 });
    const shops = await Promise.all([open(), open(), open(), open()]);
    const sellers = shops.flatMap((shop) => Array.from({ length: 12 }, (_, seller) => sell(shop, seller)));
    await until(() => count(/SKIP LOCKED/) >= 16);
    await host.commit();

    // Sooner or later, a dozen batches in a row get all their rows by waiting for them.
    const isCalm = () => {
      const since = statements.slice(statements.findLastIndex((sql) => /SKIP LOCKED/.test(sql)));
      return since.filter((sql) => sql === 'COMMIT').length >= 12;
    };
    await until(() => isCalm() || count(/^COMMIT$/) > 120);
    const calmed = isCalm();
    selling = false;
    await Promise.all(sellers);
    expect([calmed, ...told]).toEqual([true, 'ok']);
  }, 90_000);

  test('keep their place in a queue of more than a second, where batches are that slow', async () => {
    const statements = [];
    const pool = distant(db.pool(), statements, (sql) => (sql === 'COMMIT' ? 420 : 0));
    const { ledger, command } = await db.shop({ pool, stock: { A: 100 } });
    for (let n = 0; n < 6; n++) await ledger.deduct(command(`slow-${n}`, { A: 1 }));
    const ahead = await db.begin();
    await ledger.deduct(command('ahead', { A: 1 }), { transaction: ahead });
    const queued = outcome(ledger.deduct(command('queued', { A: 1 })));
    await db.lockWait();
    // The server looks for waits that are over once a second.
    await sleep(2200);
    await ahead.commit();
    expect(await queued).toBe('ok');
    expect(statements.filter((sql) => /SKIP LOCKED/.test(sql))).toEqual([]);
  });
});
