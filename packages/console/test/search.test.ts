import { mysqlStore } from '@kucun/adapter-mysql';
import { createLedger, memoryStore, routedStore } from '@kucun/core';
import { levelKey, searchLevels, searchReservations } from '@kucun/core/adapter';
import fc from 'fast-check';
import { createPool } from 'mysql2/promise';
import { describe, expect, it, onTestFinished } from 'vitest';
import { createDatabase, describeWith } from '../../../test/servers/index.ts';

// Names that start alike, or sort around the keys' separator.
const name = fc.constantFrom('a', 'ab', 'a|', 'a}', 'a%', 'A', 'a_', '茶');
const owner = fc.constantFrom('default', 'a', 'ab');
const level = fc.record({ owner, location: name, sku: name, grade: fc.constantFrom('standard', 'B') });
const search = fc.record(
  { sku: name, location: name, owner, limit: fc.integer({ min: 1, max: 9 }), budgetMs: fc.constantFrom(0, 1e6) },
  { requiredKeys: ['limit', 'budgetMs'] },
);

async function findsEachOnce(store, numRuns) {
  const ledger = createLedger({ store });
  onTestFinished(() => ledger.close());
  const made = fc.sample(level, { numRuns: 120, seed: 8 });
  await Promise.all(
    made.map(({ owner, location, ...item }, index) =>
      ledger.reserve({ id: `${item.sku}${index}`, owner, location, force: true, lines: [{ ...item, quantity: 1 }] }),
    ),
  );
  const all = [];
  for await (const row of ledger.scan()) all.push(row);
  const property = fc.asyncProperty(search, async (query) => {
    const found = [];
    let after: string | undefined;
    do {
      const { rows, next } = await searchLevels(store, { ...query, after });
      expect(rows.length).toBeLessThanOrEqual(query.limit);
      found.push(...rows);
      after = next;
    } while (after);
    const fits = ({ sku, location, owner }) =>
      sku.startsWith(query.sku ?? '') && location === (query.location ?? location) && owner === (query.owner ?? owner);
    expect(found.map(levelKey).sort()).toEqual(all.filter(fits).map(levelKey).sort());
  });
  await fc.assert(property, { numRuns, seed: 8 });

  const ids = [];
  let after: string | undefined;
  do {
    const { rows, next } = await searchReservations(store, { id: 'a|', after, limit: 2 });
    ids.push(...rows.map(({ id }) => id));
    after = next;
  } while (after);
  expect(ids.sort()).toEqual(
    made.flatMap(({ owner, sku }, index) => (owner === 'default' && sku === 'a|' ? sku + index : [])).sort(),
  );
}

describe('a search finds each match once, page by page', () => {
  it('in memory', () => findsEachOnce(memoryStore(), 300));
  it('behind a router', () =>
    findsEachOnce(
      routedStore({
        stores: { east: memoryStore(), west: memoryStore() },
        locate: (location) => (location.length > 1 ? 'east' : 'west'),
      }),
      300,
    ));
});

describeWith('mysql', 'a search on MySQL', () => {
  it('finds each match once, page by page', async () => {
    const database = await createDatabase();
    const pool = createPool(database.url);
    onTestFinished(() => pool.end().then(() => database.drop()));
    const store = mysqlStore({ pool });
    await store.migrate();
    await findsEachOnce(store, 60);
  });
});
