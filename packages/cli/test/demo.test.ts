import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { showShelves } from '../src/demo/shelves.ts';

test("three shelves follow the sample day's orders", async () => {
  const printed = [];
  await showShelves(fileURLToPath(new URL('../sample/orders.csv', import.meta.url)), (line) => printed.push(line));
  const end = printed.findIndex((line) => line.includes('listings equal'));
  const rows = printed.slice(2, end).map((line) => line.trim().split(/\s+/).slice(-4).map(Number));
  expect(rows).toEqual(rows.map(([ledger]) => Array(4).fill(ledger)));
  expect(rows.at(-1)[0]).toBeLessThan(rows[0][0]);
  expect(printed[end]).toMatch(/^\n(\d+) of \1 listings/);
  expect(printed[end + 1]).toMatch(/Snapshot of .*: 16 rows .* exact/);
});
