import { mysqlLedgerArchive } from '@kucun/adapter-mysql';
import { createArchiver, createSnapshotJob, memorySnapshots, memoryTasks } from '@kucun/core';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { describeWith } from '../../../test/servers/index.ts';
import { OK, outcome, unique, useDatabase } from './fixture.ts';

const DAY_MS = 86_400_000;

async function all(rows) {
  const found = [];
  for await (const row of rows) found.push(row);
  return found;
}

describeWith('mysql', "archiving the ledger's own tables", () => {
  const db = useDatabase();

  async function scene() {
    const tablePrefix = unique('a');
    const shop = await db.shop({ tablePrefix, stock: { TEA: 1000, CUP: 1000 } });
    const archiver = (options = {}) =>
      createArchiver({
        tasks: memoryTasks(),
        pauseMs: 0,
        archives: [mysqlLedgerArchive({ pool: shop.pool, tablePrefix, batchSize: 3, ...options })],
      });
    const age = () => db.query(`UPDATE ${tablePrefix}journal SET written_at=written_at-${100 * DAY_MS}`);
    const archive = async (options?) => (await age().then(() => archiver(options).run()))[0];
    const count = async (from) => (await db.query(`SELECT COUNT(*) n FROM ${tablePrefix}${from}`))[0].n;
    const sell = async (...ids) => {
      for (const id of ids) {
        await shop.ledger.reserve(shop.command(id, { TEA: 2 }));
        expect(await shop.ledger.commit(shop.hold(id))).toEqual(OK);
      }
    };
    const journal = async (limit, after?) => {
      const { entries, cursor } = await shop.ledger.journal.read({ after, limit });
      return entries.length === 0 ? [] : [...entries, ...(await journal(limit, cursor))];
    };
    return { ...shop, tablePrefix, archiver, age, archive, count, sell, journal };
  }

  test('moves only what is old and settled, and an old id still answers as it did', async () => {
    const { ledger, command, hold, archiver, archive, count, sell, level } = await scene();
    await sell('sold');
    await ledger.reserve(command('gone', { TEA: 1 }));
    await ledger.release(hold('gone'));
    await ledger.reserve(command('open', { TEA: 5 }, { ttlMs: null }));
    await ledger.receive(command('last', { CUP: 1 }));
    expect(await archiver().run()).toMatchObject([{ moved: 0 }]);
    const before = await ledger.reservation(hold('sold'));
    expect(await archive()).toMatchObject({ moved: 6 });
    expect([await count('journal'), await count('records WHERE body IS NOT NULL')]).toEqual([1, 2]);

    const answers = [
      await outcome(ledger.reserve(command('sold', { TEA: 2 }))),
      await outcome(ledger.reserve(command('sold', { TEA: 3 }))),
      await outcome(ledger.reserve(command('gone', { TEA: 1 }))),
      await outcome(ledger.receive(command('stock', { TEA: 1000, CUP: 1000 }))),
      await outcome(ledger.commit({ reservation: hold('sold').reservation })),
    ];
    expect(answers).toEqual(['replayed', 'conflict', 'released', 'replayed', 'replayed']);
    expect(await ledger.reservation(hold('sold'))).toEqual(before);
    expect(await ledger.holds({ location: hold('').location, sku: 'TEA' })).toMatchObject([{ quantity: 5 }]);
    expect(await level('TEA')).toEqual([998, 5]);
  });

  test('an archived sale can be refunded, up to what was sold, and archived again', async () => {
    const { ledger, hold, archive, sell, count } = await scene();
    const refund = (id) => outcome(ledger.refund({ id, ...hold('a'), lines: [{ sku: 'TEA', quantity: 1 }] }));
    await sell('a');
    const answers = [];
    for (const id of ['r1', 'r2', 'r3', 'r1']) {
      await sell(`after ${answers.length}`);
      await archive();
      expect(await count("records WHERE name LIKE '%\\_a|%' AND body IS NULL")).toBe(1);
      answers.push(await refund(id));
    }
    expect(answers).toEqual(['ok', 'ok', 'exceeds', 'replayed']);
  });

  test("a host's transaction knows an id that was archived after its snapshot", async () => {
    const { ledger, command, archive, sell, tablePrefix } = await scene();
    await sell('a', 'b');
    const transaction = await db.begin();
    await transaction.query(`SELECT * FROM ${tablePrefix}records`);
    await archive();
    expect(await outcome(ledger.reserve(command('a', { TEA: 2 }), { transaction }))).toBe('replayed');
  });

  test('verify and rebuild count the archived journal', async () => {
    const { ledger, archive, sell, tablePrefix, level, location } = await scene();
    await sell('a', 'b');
    await archive();
    expect(await ledger.verify()).toMatchObject({ ok: true, entries: 5 });
    await db.query(`DELETE FROM ${tablePrefix}levels`);
    expect(await ledger.rebuild()).toEqual({ corrected: 2 });
    expect([await level('TEA'), await level('CUP')]).toEqual([
      [996, 0],
      [1000, 0],
    ]);
    expect(await all(ledger.history({ location, sku: 'TEA' }))).toHaveLength(6);
  });

  test('a snapshot can be taken as of an instant that has been archived', async () => {
    const { ledger, archive, sell, tablePrefix } = await scene();
    await sell('a', 'b', 'c');
    await db.query(`UPDATE ${tablePrefix}journal SET written_at=written_at-${10 * DAY_MS} ORDER BY batch LIMIT 3`);
    await archive();
    const job = createSnapshotJob({ ledger, snapshots: memorySnapshots() });
    const at = new Date(Date.now() - 105 * DAY_MS);
    expect(await job.run({ date: at.toISOString().slice(0, 10), at })).toMatchObject({ state: 'done', onHand: 1998 });
  });

  test('stops at the slowest reader, and names it', async () => {
    const { ledger, archive, sell, count } = await scene();
    await sell('a');
    const reader = ledger.journal.reader('cut');
    await reader.save(await ledger.journal.head());
    await sell('b', 'c');
    expect(await archive()).toMatchObject({ moved: 2, heldBack: 'The journal reader "cut" is at position 3.' });
    expect(await count('journal')).toBe(5);
    await reader.remove();
    expect(await archive()).toEqual({ name: expect.any(String), moved: 4 });
  });

  test.each(['INSERT INTO `%records_history', 'COMMIT'])('a connection lost at %s loses nothing', async (statement) => {
    const { ledger, archive, sell, tablePrefix, journal, count } = await scene();
    await sell('a', 'b', 'c');
    const before = await journal(100);
    const proxy = await db.proxy();
    const dropped = proxy.dropReply(statement.replace('%', tablePrefix));
    await archive({ pool: db.pool({ uri: proxy.url }) });
    await dropped;
    expect([await journal(100), await count('journal'), (await ledger.verify()).ok]).toEqual([before, 1, true]);
  });

  test('the journal and each history read the same while two runs move them', async () => {
    const { ledger, command, location, age, archiver, journal } = await scene();
    const round = fc.record({
      bursts: fc.array(fc.integer({ min: 1, max: 6 }), { minLength: 3, maxLength: 8 }),
      limit: fc.integer({ min: 3, max: 12 }),
    });
    let id = 0;
    for (const { bursts, limit } of fc.sample(round, { seed: 7, numRuns: 6 })) {
      for (const size of bursts) {
        await Promise.all(Array.from({ length: size }, () => ledger.deduct(command(`d${id++}`, { TEA: 1 }))));
      }
      const read = () => Promise.all([journal(limit), all(ledger.history({ location, sku: 'TEA' })), ledger.verify()]);
      const before = await read();
      expect(before[0].map(({ position }) => position)).toEqual(
        Array.from({ length: id + 1 }, (_, index) => index + 1),
      );
      await age();
      const [during] = await Promise.all([read(), archiver().run(), archiver({ batchSize: 5 }).run()]);
      expect([during, await read()]).toEqual([before, before]);
    }
  });
});
