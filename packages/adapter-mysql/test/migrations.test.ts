import { mysqlStore } from '@kucun/adapter-mysql';
import { createLedger } from '@kucun/core';
import { expect, onTestFinished, test } from 'vitest';
import { describeWith } from '../../../test/servers/index.ts';
import { OK, outcome, unique, useDatabase } from './fixture.ts';

const receipt = { id: 'po', location: 'shop', lines: [{ sku: 'A', quantity: 1 }] };

describeWith('mysql', 'migrations', () => {
  const db = useDatabase();

  function open(tablePrefix, pool = db.pool()) {
    const store = mysqlStore({ pool, tablePrefix });
    const ledger = createLedger({ store });
    onTestFinished(() => ledger.close());
    return { store, ledger };
  }

  async function everyKindOfCall(ledger) {
    const transaction = await db.begin();
    const calls = [
      ledger.receive(receipt),
      ledger.receive(receipt, { transaction }),
      ledger.level({ location: 'shop', sku: 'A' }),
      ledger.journal.read(),
      ledger.verify(),
    ];
    return new Set(await Promise.all(calls.map(outcome)));
  }

  const tablesOf = async (prefix) =>
    (await db.query(`SHOW TABLES LIKE '${prefix}%'`)).map((row) => Object.values(row)[0]);

  test('before them every call is SCHEMA_MISMATCH and a check creates nothing; after them the same store works', async () => {
    const prefix = unique('new');
    const { store, ledger } = open(prefix);
    expect(await store.checkSchema()).toMatchObject({ ok: false, version: 0 });
    expect(await everyKindOfCall(ledger)).toEqual(new Set(['SCHEMA_MISMATCH']));
    await expect(ledger.receive(receipt)).rejects.toThrow('migrate()');
    expect(await tablesOf(prefix)).toEqual([]);
    await store.migrate();
    expect(await ledger.receive(receipt)).toEqual(OK);
  });

  test.each([
    ['/no_such_database', 'create the database'],
    ['', 'name a database'],
  ])('a pool with the path "%s" is told what to mend, not to try again', async (pathname, remedy) => {
    const { store } = open(undefined, db.pool({ uri: Object.assign(new URL(db.url), { pathname }).href }));
    await expect(store.migrate()).rejects.toThrow(remedy);
  });

  test('run at once or again, they keep the data', async () => {
    const prefix = unique('again');
    await Promise.all([1, 2, 3].map(() => open(prefix).store.migrate()));
    const { store, ledger } = open(prefix);
    await ledger.receive(receipt);
    await ledger.journal.head();
    // As if the process had died before it could note the version.
    await db.query(`DELETE FROM ${prefix}schema`);
    await store.migrate();
    await ledger.receive({ ...receipt, id: 'next' });
    expect((await ledger.journal.read()).entries.map(({ position }) => position)).toEqual([1, 2]);
    const { ok, version, required } = await store.checkSchema();
    expect([ok, version]).toEqual([true, required]);
  });

  test('the printed SQL makes a working schema', async () => {
    const { store, ledger } = open(unique('printed'));
    await (await db.connect({ multipleStatements: true })).query(store.migrationSql());
    const { ok, version } = await store.checkSchema();
    expect([ok, store.migrationSql(version)]).toEqual([true, '']);
    expect(await ledger.receive(receipt)).toEqual(OK);
  });

  test('tables that shut this release out are refused', async () => {
    const prefix = unique('newer');
    await mysqlStore({ pool: db.pool(), tablePrefix: prefix }).migrate();
    await db.query(`UPDATE ${prefix}schema SET oldest=version+1`);
    const { store, ledger } = open(prefix);
    await expect(store.migrate()).rejects.toMatchObject({
      code: 'SCHEMA_MISMATCH',
      message: expect.stringContaining('Upgrade'),
    });
    expect(await everyKindOfCall(ledger)).toEqual(new Set(['SCHEMA_MISMATCH']));
  });

  test('ledgers with different table prefixes share nothing', async () => {
    const before = await tablesOf('');
    const prefixes = [unique('a'), unique('b').padEnd(40, 'x')];
    for (const prefix of prefixes) {
      const { store, ledger } = open(prefix);
      await store.migrate();
      expect(await ledger.receive(receipt)).toEqual(OK);
      expect(await ledger.verify()).toMatchObject({ ok: true, levels: 1, entries: 1 });
    }
    const made = (await tablesOf('')).filter((table) => !before.includes(table));
    expect(made.filter((table) => !prefixes.some((prefix) => table.startsWith(prefix)))).toEqual([]);
  });
});
