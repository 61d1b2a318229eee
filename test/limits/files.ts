import assert from 'node:assert/strict';
import { createWriteStream } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { writeTable } from '@kucun/files';
import { unzipSync, Zip, ZipDeflate } from 'fflate';
import { readOrders } from '../../packages/cli/src/replay/orders.ts';
import { readStockFile } from '../../packages/cli/src/stock/stock-file.ts';
import { workbook } from '../../packages/cli/test/workbook.ts';
import { limit } from './limit.ts';

const SHEET = 'xl/worksheets/sheet0.xml';
const invalid = (words) => new RegExp(`^INVALID_INPUT: .*${words}`, 's');

async function saved(pieces) {
  const path = join(process.env.SCRATCH, 'file');
  await pipeline(pieces, createWriteStream(path));
  return path;
}

function* rows(header, count, rowOf) {
  yield header;
  for (let start = 0; start < count; start += 1000) {
    yield Array.from({ length: Math.min(1000, count - start) }, (_, n) => rowOf(start + n)).join('');
  }
}

/** `contentOf` gives the file's pieces, and how many levels it has. */
function ofStock(at, words, contentOf, more) {
  const prepare = async (size) => {
    const [pieces, levels] = contentOf(size);
    const path = await saved(pieces);
    return async () => {
      const file = await readStockFile(path, {});
      file.problems.throwIfAny(1);
      assert.equal(file.lines.length, levels);
    };
  };
  return limit(at, invalid(words), prepare, more);
}

function ofOrders(at, words, rowOf, more) {
  const prepare = async (size) => {
    const path = await saved(rows('order,sku,quantity\n', size, rowOf));
    return async () =>
      assert.equal(
        (await readOrders(path)).movements.reduce((sum, { lines }) => sum + lines.size, 0),
        size,
      );
  };
  return limit(at, invalid(words), prepare, more);
}

const text = (address, value) => `<c r="${address}" t="inlineStr"><is><t>${value}</t></is></c>`;
const row = (n, more = '') => `<row r="${n}">${text(`A${n}`, `S${n}`)}<c r="B${n}"><v>1</v></c>${more}</row>`;
const HEADER = `<worksheet><sheetData><row r="1">${text('A1', 'sku')}${text('B1', 'quantity')}</row>`;

function xlsx(sheet) {
  const packed = [];
  const zip = new Zip((_, bytes) => packed.push(bytes));
  for (const [path, xml] of Object.entries(unzipSync(workbook({ Stock: [] })))) {
    const part = new ZipDeflate(path, { level: 1 });
    zip.add(part);
    for (const piece of path === SHEET ? sheet : [xml]) part.push(Buffer.from(piece));
    part.push(Buffer.from(path === SHEET ? '</sheetData></worksheet>' : ''), true);
  }
  zip.end();
  return Buffer.concat(packed);
}

/** The archive says that the sheet is this many bytes shorter than it is. */
function understated(bytes) {
  const file = xlsx([HEADER, row(2), ' '.repeat(1e6)]);
  const sizeAt = file.lastIndexOf(SHEET) - 22;
  file.writeUInt32LE(file.readUInt32LE(sizeAt) - bytes, sizeAt);
  return [[file], 1];
}

/** A little under the size, in rows of ten cells. */
function unpacking(megabytes) {
  const numbers = (n) => [...'CDEFGHIJ'].map((column) => text(`${column}${n}`, `${n}`)).join('');
  const count = Math.floor((megabytes * 1e6 - 2000) / row(999_999, numbers(999_999)).length);
  return [[xlsx(rows(HEADER, count, (n) => row(n + 2, numbers(n + 2))))], count];
}

const stray = (size) => [[xlsx([HEADER, row(size, text(`XFD${size}`, 'x'))])], 1];
const stockRow = (n) => `shop-${n % 1000},SKU-${Math.floor(n / 1000)},1\n`;

export const FILE_LIMITS = {
  'a row of CSV': ofStock(2 ** 20, 'longer than 1 MiB', (size) => [['sku,quantity\nA,1', ','.repeat(size - 3)], 1], {
    past: 30e6,
  }),
  'SKUs in an order': ofOrders(10_000, '10,000 SKUs', (n) => `1,S${n},1\n`),
  "a workbook's stated size": ofStock(0, 'too many bytes', understated, { past: 900_000 }),
  'a stray cell in the last column': ofStock(10, 'stray cell', stray, { past: 1_000_000 }),
  "a row's number": ofStock(1000, '1,048,576 rows', (size) => [[xlsx([HEADER, row(size)])], 1], { past: 1e12 }),
  "a sheet's last row": ofStock(1_048_576, '1,048,576 rows', (size) => [[xlsx([HEADER, row(size)])], 1], {
    heapMb: 512,
  }),
  'rows of 16,384 cells': ofStock(Math.floor(50e6 / 16_384), 'stray cell', stray, { heapMb: 1024 }),
  'a workbook, in MB unpacked': ofStock(250, 'over 250 MB', unpacking, { heapMb: 1024, past: 260 }),
  'a file, in bytes': ofStock(
    200e6,
    'over 200 MB',
    (size) => [
      rows(
        'sku,quantity,note'.padEnd(99 + size - 200e6).concat('\n'),
        1_999_999,
        (n) => `${`S${n},1,`.padEnd(99, 'x')}\n`,
      ),
      1_999_999,
    ],
    { heapMb: 512 },
  ),
  'rows of stock': ofStock(5e6, '5,000,000 rows', (size) => [rows('location,sku,quantity\n', size, stockRow), size], {
    heapMb: 1024,
  }),
  'empty rows': ofStock(5e6, '5,000,000 rows', (size) => [['sku,quantity\nA,1\n', '\n'.repeat(size - 1)], 1], {
    heapMb: 256,
    past: 199e6,
  }),
  'rows of orders': ofOrders(5e6, '5,000,000 rows', (n) => `${n % 1e6},S${Math.floor(n / 1e6)},1\n`, { heapMb: 1024 }),
  'orders in a file': ofOrders(1e6, '1,000,000 orders', (n) => `${n},S${n % 5000},1\n`, { heapMb: 1024 }),
  'rows of an exported sheet': limit(
    1_048_576,
    invalid('1,048,576 rows'),
    (size) => () => saved(writeTable({ format: 'xlsx', columns: { sku: () => 'A' }, rows: Array(size - 1) })),
    { heapMb: 256 },
  ),
};
