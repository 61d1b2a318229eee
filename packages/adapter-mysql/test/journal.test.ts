import { expect, test, vi } from 'vitest';
import { describeWith } from '../../../test/servers/index.ts';
import { OK, outcome, unique, useDatabase } from './fixture.ts';

describeWith('mysql', 'the journal', () => {
  const db = useDatabase();

  test('a reader neither waits for an open transaction nor skips its late commit', async () => {
    const { ledger, command } = await db.shop({ tablePrefix: unique('late') });
    const [late, undone] = [await db.begin(), await db.begin()];
    await ledger.receive(command('1', { LATE: 1 }), { transaction: late });
    await ledger.receive(command('2', { UNDONE: 1 }), { transaction: undone });
    await ledger.receive(command('3', { PROMPT: 1 }));
    const seen = ({ entries }) => entries.map(({ position, changes }) => [position, changes[0].sku]);

    const first = await ledger.journal.read();
    expect(seen(first)).toEqual([[1, 'PROMPT']]);
    expect(await ledger.journal.head()).toBe(first.cursor);
    await undone.rollback();
    await late.commit();
    expect(seen(await ledger.journal.read({ after: first.cursor }))).toEqual([[2, 'LATE']]);
  });

  test('readers that race each other and the writers all see one order, with no gap', async () => {
    const options = { tablePrefix: unique('race'), location: 'shop' };
    const shops = [];
    for (let n = 0; n < 4; n++) shops.push(await db.shop(options));
    async function write({ ledger, command }, writer) {
      for (let n = 0; n < 50; n++) await ledger.receive(command(`${writer}-${n}`, { [`S${writer}`]: 1 }));
    }
    async function read({ ledger }) {
      const entries = [];
      while (entries.length < 200)
        entries.push(...(await ledger.journal.read({ after: entries.at(-1)?.cursor })).entries);
      return entries.map(({ position, id }) => [position, id]);
    }
    const [readings] = await Promise.all([Promise.all(shops.map(read)), ...shops.map(write)]);
    expect(readings[0].map(([position]) => position)).toEqual(Array.from({ length: 200 }, (_, n) => n + 1));
    expect(new Set(readings[0].map(([, id]) => id)).size).toBe(200);
    for (const reading of readings) expect(reading).toEqual(readings[0]);
  });

  test('the head is behind a long backlog that nobody has read', async () => {
    const tablePrefix = unique('backlog');
    const { ledger } = await db.shop({ tablePrefix, stock: { A: 1 } });
    const [journal, columns] = [`${tablePrefix}journal`, 'entries,bytes,mark,written_at,postings'];
    for (let n = 0; n < 11; n++)
      await db.query(`INSERT INTO ${journal} (${columns}) SELECT ${columns} FROM ${journal}`);
    expect((await ledger.journal.read({ after: await ledger.journal.head() })).entries).toEqual([]);
    expect((await ledger.journal.read({ limit: 10_000 })).entries).toHaveLength(2048);
  });

  test('a database that went back in time is JOURNAL_REWOUND, even after the position is used again', async () => {
    const tablePrefix = unique('rewound');
    const { ledger, command } = await db.shop({ tablePrefix, stock: { A: 1 } });
    const kept = await ledger.journal.head();
    await ledger.receive(command('lost', { B: 1 }));
    const lost = await ledger.journal.head();
    await db.query(`DELETE FROM ${tablePrefix}journal WHERE last_position=2`);
    await db.query(`UPDATE ${tablePrefix}journal_head SET last_position=1`);

    expect(await outcome(ledger.journal.read({ after: lost }))).toBe('JOURNAL_REWOUND');
    await ledger.receive(command('other', { C: 1 }));
    expect(await outcome(ledger.journal.follow({ after: lost }).next())).toBe('JOURNAL_REWOUND');
    expect((await ledger.journal.read({ after: kept })).entries).toMatchObject([{ position: 2 }]);
  });
});

describeWith('mysql', 'verify and rebuild', () => {
  const db = useDatabase();

  test('find and mend edited, lost and invented levels while selling goes on', async () => {
    const tablePrefix = unique('tampered');
    const levels = `${tablePrefix}levels`;
    const stock = { HOT: 1e6, HELD: 5, LOST: 7, SOUND: 1 };
    const { ledger, command, level, location } = await db.shop({ tablePrefix, location: 'shop', stock });
    await ledger.reserve(command('order', { HELD: 2 }));
    await db.query(`UPDATE ${levels} SET on_hand=on_hand+5000 WHERE name LIKE '%HOT'`);
    await db.query(`UPDATE ${levels} SET reserved=0 WHERE name LIKE '%HELD'`);
    await db.query(`UPDATE ${levels} SET name=REPLACE(name,'LOST','INVENTED')`);

    let sold = 0;
    let open = true;
    const selling = [1, 2, 3].map(async () => {
      while (open) expect(await ledger.deduct(command(`till-${sold++}`, { HOT: 1 }))).toEqual(OK);
    });
    try {
      const { differences } = await ledger.verify();
      expect(differences.map((d) => [d.sku, d.against, d.field, d.actual - d.expected]).sort()).toEqual([
        ['HELD', 'holds', 'reserved', -2],
        ['HELD', 'journal', 'reserved', -2],
        ['HOT', 'journal', 'onHand', 5],
        ['INVENTED', 'journal', 'onHand', 7],
        ['LOST', 'journal', 'onHand', -7],
      ]);
      const other = await db.shop({ tablePrefix });
      const [first, second] = await Promise.all([ledger.rebuild(), other.ledger.rebuild()]);
      expect(first.corrected + second.corrected).toBe(4);
      expect(await ledger.verify()).toMatchObject({ ok: true });
    } finally {
      open = false;
      await Promise.all(selling);
    }
    expect(await Promise.all(['HOT', 'HELD', 'LOST', 'INVENTED'].map((sku) => level(sku)))).toEqual([
      [1e6 - sold, 0],
      [5, 2],
      [7, 0],
      [0, 0],
    ]);
    const kinds = [];
    for await (const { kind } of ledger.history({ location, sku: 'LOST' })) kinds.push(kind);
    expect(kinds).toEqual(['rebuild', 'receive']);
  });

  test('bring back every level from the journal alone', async () => {
    const tablePrefix = unique('emptied');
    const stock = Object.fromEntries(Array.from({ length: 2500 }, (_, n) => [`S${n}`, n + 1]));
    const { ledger, command, hold, level } = await db.shop({ tablePrefix, stock });
    await ledger.reserve(command('order', { S9: 4 }));
    await ledger.deduct(command('sold-out', { S0: 1 }));
    await db.query(`TRUNCATE ${tablePrefix}levels`);
    expect(await ledger.rebuild()).toEqual({ corrected: 2500 });
    expect(await ledger.commit(hold('order'))).toEqual(OK);
    expect(await level('S9')).toEqual([6, 0]);
    expect(await ledger.verify()).toMatchObject({ ok: true, levels: 2500 });
  });

  test("a recent period's movements read neither older entries nor other locations' levels", async () => {
    const tablePrefix = unique('period');
    const { ledger, store, command, location } = await db.shop({ tablePrefix, stock: { A: 10, B: 1 } });
    await ledger.receive({ ...command('far', { A: 5 }), location: 'elsewhere' });
    await db.query(`UPDATE ${tablePrefix}journal SET written_at=written_at-86400000,postings='unreadable'`);
    await ledger.deduct(command('sale', { A: 3 }));
    // A drain writes what Redis decided, by a clock that may be ahead of the database's.
    await db.query(`UPDATE ${tablePrefix}journal SET written_at=written_at-600000`);
    const audit = store.audit.bind(store);
    const read = [];
    async function* watched(pages) {
      for await (const page of pages) {
        read.push(...page);
        yield page;
      }
    }
    vi.spyOn(store, 'audit').mockImplementation((work) =>
      audit((books) => work({ ...books, levels: (prefix) => watched(books.levels(prefix)) })),
    );

    const rows = await ledger.movements({ location, from: Date.now() - 300_000 });
    expect(rows.map(({ sku, opening, closing }) => [sku, opening.onHand, closing.onHand])).toEqual([
      ['A', 10, 7],
      ['B', 1, 1],
    ]);
    expect(read).toHaveLength(2);
  });
});
