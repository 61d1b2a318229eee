import { writeFileSync } from 'node:fs';
import fc from 'fast-check';
import { unzipSync, zipSync } from 'fflate';
import { describe, expect, test } from 'vitest';
import { readOrders } from '../../packages/cli/src/replay/orders.ts';
import { readStockFile } from '../../packages/cli/src/stock/stock-file.ts';
import { shop } from '../../packages/cli/test/cli.ts';
import { fileOf } from '../../packages/cli/test/files.ts';
import { workbook } from '../../packages/cli/test/workbook.ts';
import { outcomeOf, runs } from './spoil.ts';

const ROWS = [
  ['order', 'location', 'sku', 'quantity'],
  ['1', 'sh', '茶', 12],
  ['2', 'bj', 'RICE', 1.5],
];
const CSV = Buffer.from(ROWS.join('\n'));
const XLSX = workbook({ Stock: ROWS });
const PIECES = [
  '"',
  ',',
  ';',
  '\n',
  '\r',
  '\0',
  '\uFEFF',
  '-',
  '.',
  'e9',
  '1e999',
  '<',
  '>',
  '&',
  '/',
  '9999999',
  'ZZZ',
  ' ',
];

/** Each gives the quantities that it read. */
const READERS = {
  async stock(path) {
    const file = await readStockFile(path, {});
    file.problems.throwIfAny(1);
    return file.quantities;
  },
  orders: async (path) => (await readOrders(path)).movements.flatMap(({ lines }) => [...lines.values()]),
};

function edited(bytes) {
  const insert = fc.oneof(fc.constantFrom('', ...PIECES).map(Buffer.from), fc.uint8Array({ maxLength: 3 }));
  const edit = fc.tuple(fc.noBias(fc.nat(bytes.length)), fc.constantFrom(0, 1, 1, 5, bytes.length), insert);
  return edit.map(([at, cut, piece]) => Buffer.concat([bytes.subarray(0, at), piece, bytes.subarray(at + cut)]));
}

function flipped(bytes) {
  return fc.tuple(fc.noBias(fc.nat(bytes.length - 1)), fc.nat(7)).map(([at, bit]) => {
    const copy = Buffer.from(bytes);
    copy[at] ^= 1 << bit;
    return copy;
  });
}

describe.each(Object.keys(READERS))('the reader of %s', (name) => {
  /** `undefined` if the file is refused. */
  function reader() {
    const path = fileOf('');
    return async (content) => {
      writeFileSync(path, content);
      const { value, error } = await outcomeOf(() => READERS[name](path));
      if (error) expect(error.code, error.stack).toBe('INVALID_INPUT');
      else expect(value.filter((quantity) => !Number.isSafeInteger(quantity))).toEqual([]);
      return value;
    };
  }

  test('reads or refuses any bytes, any edit of a CSV file, and any edit inside a workbook', async () => {
    const read = reader();
    const parts = unzipSync(XLSX);
    const inside = Object.entries(parts).map(([path, xml]) =>
      edited(xml).map((bytes) => zipSync({ ...parts, [path]: bytes })),
    );
    const files = fc.oneof(fc.uint8Array({ maxLength: 200 }), edited(CSV), fc.oneof(...inside));
    await fc.assert(
      fc.asyncProperty(files, async (content) => void (await read(content))),
      runs(120),
    );
  });

  test('never reads other quantities from a damaged workbook', async () => {
    const read = reader();
    const stored = Buffer.from(zipSync(unzipSync(XLSX), { level: 0 }));
    expect(await read(stored)).toEqual([12_000, 1500]);
    expect(await read(Buffer.from(stored.toString('latin1').replace('>12<', '>92<'), 'latin1'))).toBeUndefined();
    const property = fc.asyncProperty(fc.oneof(flipped(XLSX), edited(XLSX), flipped(stored)), async (content) => {
      expect((await read(content)) ?? [12_000, 1500]).toEqual([12_000, 1500]);
    });
    await fc.assert(property, runs(80));
  });
});

test('an import of an edited file writes all that it reports, or exits with 2 and writes nothing', async () => {
  const property = fc.asyncProperty(edited(CSV), async (content) => {
    const { importing, stock } = shop();
    const { status, json, stderr } = await importing(content);
    expect([0, 2], stderr).toContain(status);
    expect(Object.keys(await stock())).toHaveLength(status === 0 ? json.levels : 0);
  });
  await fc.assert(property, runs(30));
});
