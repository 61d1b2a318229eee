import { mysqlStore } from '@kucun/adapter-mysql';
import { expect, test } from 'vitest';
import { describeWith } from '../../../test/servers/index.ts';
import { eventually, OK, outcome, REPLAYED, unique, useDatabase } from './fixture.ts';

const COMMIT = /COMMIT$/;

describeWith('mysql', 'faults', () => {
  const db = useDatabase();

  async function behindProxy(options) {
    const proxy = await db.proxy();
    return { proxy, ...(await db.shop({ pool: db.pool({ uri: proxy.url }), stock: { A: 10 }, ...options })) };
  }

  test.each([
    ['dropReply', false, REPLAYED],
    ['dropReply', true, REPLAYED],
    ['dropRequest', false, OK],
  ])('COMMIT meets %s (silent: %s): OUTCOME_UNKNOWN, then a safe replay', async (fault, hang, second) => {
    const { proxy, ledger, command, level } = await behindProxy({ timeoutMs: hang ? 1000 : undefined });
    proxy[fault](COMMIT, { hang });
    const error = await ledger.reserve(command('order', { A: 1 })).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: 'OUTCOME_UNKNOWN', cause: expect.any(Error) });
    expect(error.message).toMatch(/same id/);
    expect(await ledger.reserve(command('order', { A: 1 }))).toEqual(second);
    expect(await level('A')).toEqual([10, 1]);
  });

  test.each(['FOR UPDATE', 'INTO `kucun_records`', 'INTO `kucun_journal`', /(INTO|UPDATE) `kucun_levels`/])(
    'a connection lost at %s is replaced, and the caller never knows',
    async (statement) => {
      const { proxy, ledger, command, level } = await behindProxy();
      const dropped = proxy.dropReply(statement);
      expect(await ledger.reserve(command('order', { A: 1 }))).toEqual(OK);
      await dropped;
      const droppedRead = proxy.dropReply('FROM `kucun_levels`');
      expect(await level('A')).toEqual([10, 1]);
      await droppedRead;
    },
  );

  test.each(['down', 'stall'])('a server that is unreachable (%s) is UNAVAILABLE until it is back', async (fault) => {
    const { proxy, ledger, command, hold, level, location } = await behindProxy({ timeoutMs: 1000 });
    proxy[fault]();
    const calls = [
      ledger.reserve(command('order', { A: 1 })),
      ledger.commit(hold('order')),
      ledger.level({ location, sku: 'A' }),
      ledger.scan().next(),
      ledger.journal.read(),
      ledger.verify(),
    ];
    const errors = await Promise.all(calls.map((call) => call.catch((error) => error)));
    expect(errors).toMatchObject(calls.map(() => ({ code: 'UNAVAILABLE', cause: expect.any(Error) })));
    proxy.restore();
    await eventually(async () => expect(await level('A')).toEqual([10, 0]));
    expect(await ledger.reserve(command('order', { A: 1 }))).toEqual(OK);
  });

  test('a pool with no free connection is UNAVAILABLE, and loses none', async () => {
    const { pool, ledger, command } = await db.shop({ pool: db.pool({ connectionLimit: 1 }), timeoutMs: 1000 });
    const taken = await pool.getConnection();
    expect(await outcome(ledger.receive(command('po', { A: 1 })))).toBe('UNAVAILABLE');
    taken.release();
    expect(await ledger.receive(command('po', { A: 1 }))).toEqual(OK);
  });

  test('a level that stays locked is UNAVAILABLE, and the command is not applied later', async () => {
    const { ledger, command, level } = await db.shop({ stock: { A: 5 }, timeoutMs: 1000 });
    const transaction = await db.begin();
    await ledger.reserve(command('host', { A: 1 }), { transaction });
    expect(await outcome(ledger.reserve(command('order', { A: 1 })))).toBe('UNAVAILABLE');
    await transaction.rollback();
    expect(await ledger.reserve(command('next', { A: 2 }))).toEqual(OK);
    expect(await level('A')).toEqual([5, 2]);
  });

  test("our own batch, when a deadlock's victim, is run again", async () => {
    const { ledger, command, level } = await db.shop({ stock: { A: 9, B: 9 } });
    const transaction = await db.begin();
    for (const n of [1, 2, 3]) await ledger.reserve(command(`host-${n}`, { B: 1 }), { transaction });
    // The batch locks A, then waits for the id.
    const batch = outcome(ledger.reserve(command('host-1', { A: 1 })));
    await db.lockWait();
    expect(await ledger.reserve(command('host-4', { A: 2 }), { transaction })).toEqual(OK);
    await transaction.rollback();
    expect([await batch, await level('A')]).toEqual(['ok', [9, 1]]);
  });

  test('a full queue is OVERLOADED, and the commands in it go through', async () => {
    const { ledger, command, level } = await db.shop({ queueSizeMax: 5 });
    const told = await Promise.all(Array.from({ length: 8 }, (_, n) => outcome(ledger.receive(command(n, { A: 1 })))));
    expect(told).toEqual([...Array(5).fill('ok'), ...Array(3).fill('OVERLOADED')]);
    expect(await level('A')).toEqual([5, 0]);
    const reads = await Promise.allSettled(Array.from({ length: 6 }, () => level('A')));
    expect(reads.map(({ reason }) => reason?.code)).toEqual([...Array(5).fill(undefined), 'OVERLOADED']);
  });

  test('a batch that hangs on a new level locks no gap beside it', async () => {
    const { proxy, ledger, command, location } = await behindProxy({ timeoutMs: 20_000 });
    const hung = proxy.dropReply('INTO `kucun_journal`', { hang: true });
    const receiving = ledger.receive(command('po-m', { M: 1 }));
    await hung;
    expect(await (await db.shop({ location, timeoutMs: 4000 })).ledger.receive(command('po-n', { N: 1 }))).toEqual(OK);
    proxy.cut();
    expect(await receiving).toEqual(OK);
  });

  test("a large batch of unrelated levels keeps each level's commands in arrival order", async () => {
    const { ledger, command } = await db.shop();
    const both = ['receive', 'deduct'].flatMap((kind) =>
      Array.from({ length: 100 }, (_, n) => outcome(ledger[kind](command(n, { [`S${n}`]: 1 })))),
    );
    expect(new Set(await Promise.all(both))).toEqual(new Set(['ok']));
  });

  test('a hold that has gone since it was read, as after a failover, is not written back', async () => {
    const tablePrefix = unique('gone');
    const { store, ledger, command, hold, level } = await db.shop({ tablePrefix, stock: { A: 5 } });
    await ledger.reserve(command('order', { A: 1 }));
    const findRecords = store.findRecords.bind(store);
    store.findRecords = (query) => findRecords(query).finally(() => db.query(`DELETE FROM ${tablePrefix}records`));
    expect(await outcome(ledger.commit(hold('order')))).toBe('unknown');
    expect(await level('A')).toEqual([5, 1]);
  });

  test("a level's history does not run backwards when the server's clock does", async () => {
    const tablePrefix = unique('clock');
    const { ledger, command, location } = await db.shop({ tablePrefix, stock: { A: 5 } });
    await db.query(`UPDATE ${tablePrefix}levels SET updated_at=updated_at+60000`);
    const [{ updatedAt }] = await ledger.levels([{ location, sku: 'A' }]);
    await ledger.deduct(command('till', { A: 1 }));
    expect((await ledger.history({ location, sku: 'A' }).next()).value.at).toBeGreaterThanOrEqual(updatedAt);
  });

  test('a pool that the host has ended is UNAVAILABLE', async () => {
    const { pool, ledger, command } = await db.shop({ stock: { A: 1 } });
    await pool.end();
    expect(await outcome(ledger.reserve(command('order', { A: 1 })))).toBe('UNAVAILABLE');
  });

  test('a refused login is UNAVAILABLE, and does not show the password', async () => {
    const url = Object.assign(new URL(db.url), { username: 'nobody', password: 'sesame-1' });
    const { ledger, command } = await db.shop({ pool: db.pool({ uri: url.href }) });
    const error = await ledger.receive(command('po', { A: 1 })).catch((thrown) => thrown);
    expect(error.code).toBe('UNAVAILABLE');
    expect(error.message + JSON.stringify(error.cause)).not.toContain('sesame');
  });

  test('a sold-out level is refused with no lock, until another process restocks it', async () => {
    const { ledger, command, location } = await db.shop({ stock: { A: 1 } });
    await ledger.reserve(command('won', { A: 1 }));
    expect(await outcome(ledger.reserve(command('lost', { A: 1 })))).toBe('insufficient');
    const transaction = await db.begin();
    await (await db.shop({ location })).ledger.receive(command('po', { A: 1 }), { transaction });
    expect(await outcome(ledger.reserve(command('lost', { A: 1 })))).toBe('insufficient');
    expect(await ledger.reserve(command('won', { A: 1 }))).toEqual(REPLAYED);
    await transaction.commit();
    expect(await ledger.reserve(command('lost', { A: 1 }))).toEqual(OK);
  });

  test('no refusal or replay rests on a neighbour whose write then fails', async () => {
    const { proxy, ledger, command } = await behindProxy();
    await ledger.reserve(command('greedy', { A: 11 }));
    proxy.dropRequest(COMMIT);
    const told = await Promise.all(['a', 'a', 'b'].map((id) => outcome(ledger.reserve(command(id, { A: 10 })))));
    expect(told).toEqual(Array(3).fill('OUTCOME_UNKNOWN'));
  });

  test.each([
    [{ pool: undefined }, /pool/],
    [{ tablePrefix: 'a`b' }, /tablePrefix/],
    [{ tablePrefix: 'x'.repeat(41) }, /tablePrefix/],
    [{ timeoutMs: 0 }, /timeoutMs/],
    [{ queueSizeMax: '9' }, /queueSizeMax/],
  ])('mysqlStore names its bad option %o', (options, names) => {
    expect(() => mysqlStore({ pool: db.pool(), ...options })).toThrow(names);
  });

  test('10,000 lines of the longest keys lock only their own levels', async () => {
    const { ledger, location, command } = await db.shop({ tablePrefix: unique('long'), stock: { NEIGHBOUR: 2 } });
    const lines = Array.from({ length: 10_000 }, (_, n) => ({ sku: String(n).padStart(255, 'x'), quantity: 1 }));
    expect(await ledger.receive({ id: 'po', location, lines })).toEqual(OK);
    const transaction = await db.begin();
    expect(await ledger.reserve({ id: 'order', location, lines }, { transaction })).toEqual(OK);
    expect(await ledger.reserve(command('small', { NEIGHBOUR: 1 }))).toEqual(OK);
    await transaction.commit();
    expect(new Set((await ledger.levels(lines.map(({ sku }) => ({ location, sku })))).map((l) => l.reserved))).toEqual(
      new Set([1]),
    );
  }, 60_000);
});
