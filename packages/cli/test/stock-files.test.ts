import { readdirSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { memoryStore } from '@kucun/core';
import { parse } from 'csv-parse/sync';
import fc from 'fast-check';
import { describe, expect, it, vi } from 'vitest';
import { shop } from './cli.ts';
import { fileOf } from './files.ts';
import { workbook } from './workbook.ts';

vi.setConfig({ testTimeout: 60_000 });

const HEADER = 'location,sku,quantity\n';
const CLEAN = `${HEADER}sh,茶,12\nsh,007,1.125\nbj,茶,0\n`;
const STOCK = { '茶@sh': 12, '007@sh': 1.125, '茶@bj': 0 };
const SHEET = [
  ['location', 'sku', 'quantity'],
  ['sh', '茶', 12],
  ['sh', '007', 1.1250000000000002],
  ['bj', '茶', 0],
];
const many = (count, quantity) => HEADER + Array.from({ length: count }, (_, n) => `sh,S${n},${quantity}\n`).join('');
const sell = (ledger, sku, quantity, more = {}) =>
  ledger.deduct({ id: `sale ${sku}`, location: 'sh', lines: [{ sku, quantity }], ...more });

describe('a stock file', () => {
  const gbk = {
    仓库: 'b2d6bfe2',
    商品编码: 'c9ccc6b7b1e0c2eb',
    实际库存数: 'cab5bccabfe2b4e6cafd',
    可用数: 'bfc9d3c3cafd',
    茶: 'b2e8',
  };
  const inGbk = (text) =>
    Buffer.from(
      text.replace(/\p{Script=Han}+/gu, (word) => Buffer.from(gbk[word], 'hex').toString('latin1')),
      'latin1',
    );
  const jushuitan = '商品编码,仓库,可用数,实际库存数\n茶,sh,9,12\n007,sh,1,1.125\n茶,bj,0,0\n';

  it.each([
    ['clean', CLEAN],
    [
      'from Shopify',
      'Handle,Title,SKU,Location,Incoming,Unavailable,Committed,Available,On hand\n' +
        'a,"Tea, green",茶,sh,5,0,2,10,12\nb,B,007,sh,0,0,0,1,1.125\na,,茶,bj,0,0,0,0,0\nb,,007,bj,not stocked,not stocked,not stocked,not stocked,not stocked\n',
    ],
    ['from Magento', 'source_code,sku,status,quantity\nsh,茶,1,12.0000\nsh,007,1,1.1250\nbj,茶,0,0.0000\n'],
    ['from Jushuitan', jushuitan],
    ['from Chinese Excel', inGbk(jushuitan), '--encoding', 'gbk'],
    [
      'with a title and semicolons',
      'Stock\r\n\r\nWarehouse;SKU;Qty\r\nsh;茶;12\r\n;;\r\nsh;007;1,125\r\nbj;茶;0',
      '--decimal',
      ',',
    ],
    ['with bins', `${CLEAN.replace('12', '5')}sh,茶,7\n`, '--sum-duplicates'],
    ['with uncounted rows', `${CLEAN}sh,,4\nsh,X,\n`, '--skip-empty'],
    ['as a workbook', workbook({ Notes: [['sku']], Stock: [['Stock'], [], ...SHEET] }), '--decimal', ','],
    ['as one of two sheets', workbook({ Old: SHEET.slice(0, 2), New: SHEET }), '--sheet', 'New'],
  ])('%s gives the same stock', async (_, content, ...args) => {
    const { importing, stock } = shop();
    expect(await importing(content, ...args)).toMatchObject({ status: 0, json: { applied: true, created: 3 } });
    expect(await stock()).toEqual(STOCK);
    expect((await importing(CLEAN)).json).toMatchObject({ applied: false, alreadyApplied: 3 });
  });

  it.each([
    [inGbk(jushuitan), '--encoding gbk'],
    ['sku,available\nA,1\n', 'no column for the quantity on hand'],
    ['sku,On hand (current),On hand (new)\nA,1,2\n', 'Choose with --quantity-column'],
    [`${CLEAN}sh,茶,12\n`, 'Line 5, column 3 (quantity): "茶" is also on line 2'],
    [`${CLEAN},A,1\n`, 'Line 5, column 1 (location): It is empty'],
    [`${CLEAN}sh,A,-1\n`, 'Line 5, column 3 (quantity): It must be 0 or above'],
    [`${CLEAN}sh,合计,13\n`, 'a row of totals'],
    [`${CLEAN}sh,#SPILL!,1\n`, "a formula's error"],
    [`${CLEAN}sh,="0123",1\n`, 'is a formula'],
    [`${CLEAN}sh,A ,1\n`, 'a space at one end'],
    ['sku,status,qty\nA,damaged,1\n', 'add --status-column "status"'],
    [CLEAN, 'Leave out --location', '--location', 'gz'],
    [`${CLEAN}SH.,A,1\n`, '"SH." looks like "sh" above'],
    [HEADER, 'no rows'],
    [workbook({ A: SHEET, B: SHEET }), 'Choose with --sheet'],
    [
      workbook({ A: [[], ...SHEET, [], ['sh', new Date('2027-03-01'), 1]] }),
      'Line 7, column 2 (sku): A spreadsheet has turned this into the date 2027-03-01',
    ],
    [workbook({ A: [...SHEET, ['sh', 1234567890123450, 1]] }), 'rounded this code to 1.23456789012345E+15'],
    [workbook({ A: SHEET }).subarray(0, 200), 'cannot be read as an xlsx workbook'],
    [Buffer.from('d0cf11e0a1b11ae1', 'hex'), 'old .xls workbook'],
  ])('is refused with its cause, and nothing is written (%#)', async (content, message, ...args) => {
    const { importing, stock } = shop();
    expect(await importing(content, ...args)).toMatchObject({ status: 2, stderr: expect.stringContaining(message) });
    expect(await stock()).toEqual({});
  });

  it('keeps every digit of a barcode that a workbook holds as a number', async () => {
    const { importing, stock } = shop();
    await importing(
      workbook({
        A: [
          ['sku', 'qty', 'status'],
          [6901234567892, 1, 'damaged'],
        ],
      }),
      '--status-column',
      'status',
    );
    expect(await stock()).toEqual({ '6901234567892@main/damaged': 1 });
  });
});

describe('kucun import', () => {
  it('takes back an export that has a kit, whose level is shown in whole kits', async () => {
    const { importing, ledger, run } = shop();
    await importing(`${HEADER}sh,TEA,6\nsh,BOX,0\nbj,BOX,1\n`);
    await ledger.kits.define({ sku: 'BOX', parts: [{ sku: 'TEA', quantity: 2 }] });
    const [exported, shown] = [await run('export'), await run('level', 'BOX', '--json')];
    expect(shown.json).toMatchObject([
      { location: 'bj', onHand: 1 },
      { location: 'sh', onHand: 3 },
    ]);
    expect((await importing(exported.stdout, '--label', 'again')).json).toMatchObject({ unchanged: 3 });
  });

  it('names every lookalike, kit and bad number in one run', async () => {
    const { importing, ledger, stock } = shop();
    await importing(`${HEADER}sh,TEA,1\nsh,007,1\nsh,A B,1\nsh,6901234567892,1\n`);
    await ledger.kits.define({ sku: 'KIT', parts: [{ sku: 'TEA', quantity: 1 }] });
    const before = await stock();
    const codes = ['tea', 'ＴＥＡ', 'TEA\u00a0', '7', '7.0', 'AB', '6.90123E+12', 'KIT'];
    const { status, json } = await importing(
      `${HEADER}${codes.map((sku) => `bj,${sku},2\n`).join('')}bj,X,two\nSH,TEA,2\nbj,TEA,2\nbj,70,2\n`,
    );
    expect([status, json.problems.map(({ line }) => line)]).toEqual([2, [2, 3, 4, 5, 6, 7, 8, 9, 10, 11]]);
    expect(json.problems[3].message).toContain('"7" looks like the known SKU "007"');
    expect(await stock()).toEqual(before);
    expect((await importing(`${HEADER}sh,tea,2\n`, '--allow-lookalikes')).json.created).toBe(1);
  });

  it('previews, and writes nothing in a dry run', async () => {
    const { importing, ledger, stock } = shop();
    await importing(CLEAN);
    await ledger.reserve({ id: 'o', location: 'sh', lines: [{ sku: '茶', quantity: 5 }] });
    const changes = fileOf('', 'changes.csv');
    const { json } = await importing(
      `${HEADER}sh,茶,4\nsh,007,1.125\nsh,N,2\nsh,n,0\n`,
      '--dry-run',
      '--changes',
      changes,
    );
    expect(json).toMatchObject({
      applied: false,
      created: 2,
      changed: 1,
      unchanged: 1,
      belowReserved: 1,
      unitsAdded: 2,
      unitsRemoved: 8,
    });
    expect(json.notes).toEqual([expect.stringContaining('"n" and "N"')]);
    expect(readFileSync(changes, 'utf8')).toContain('\r\n2,sh,茶,12,4,5,default');
    expect(await stock()).toEqual(STOCK);
  });

  it('asks for a location if the default one is none of the known', async () => {
    const { importing } = shop();
    await importing(CLEAN);
    expect((await importing('sku,qty\n茶,1\n')).stderr).toContain('Name one with --location, such as "bj", "sh"');
    expect((await importing('sku,qty\n茶,1\n', '-l', 'sh')).json.changed).toBe(1);
  });

  it.each([
    ['changed something', 9],
    ['changed nothing', 12],
  ])('undoes no sale when it is run again, if it had %s', async (_, quantity) => {
    const { importing, ledger, stock } = shop();
    await importing(CLEAN);
    const file = `${HEADER}sh,茶,${quantity}\n`;
    await importing(file);
    await sell(ledger, '茶', 2);
    expect((await importing(file)).json).toMatchObject({ applied: false, alreadyApplied: 1 });
    expect((await stock())['茶@sh']).toBe(quantity - 2);
    await importing(file, '--label', 'recount');
    expect((await stock())['茶@sh']).toBe(quantity);
  });

  it('adds a delivery once', async () => {
    const { importing, stock } = shop();
    await importing(CLEAN);
    for (let run = 0; run < 2; run++) await importing(`${HEADER}sh,茶,1\nsh,茶,2\nsh,007,0\n`, '--add');
    expect(await stock()).toEqual({ ...STOCK, '茶@sh': 15 });
  });

  it('sets a level that someone made after the preview, and does not add to it', async () => {
    const store = memoryStore();
    const { importing, ledger, stock } = shop(store);
    const apply = store.apply.bind(store);
    vi.spyOn(store, 'apply').mockImplementationOnce(async (operation) => {
      await ledger.receive({ id: 'po', location: 'bj', lines: [{ sku: '茶', quantity: 4 }] });
      return apply(operation);
    });
    await importing(`${HEADER}bj,茶,3\n`);
    expect([await stock(), (await ledger.verify()).ok]).toEqual([{ '茶@bj': 3 }, true]);
  });

  it('keeps the sales made after --counted-at', async () => {
    const clock = { time: Date.parse('2020-01-01T08:00Z'), now: () => clock.time };
    const { importing, ledger, stock } = shop(memoryStore({ clock }));
    await importing(CLEAN);
    clock.time += 7_200_000;
    await sell(ledger, '茶', 2);
    await importing(`${HEADER}sh,茶,10\n`, '--counted-at', '2020-01-01T09:00Z');
    expect((await stock())['茶@sh']).toBe(8);
  });

  it('goes on after a failure, and leaves what sold meanwhile', async () => {
    const store = memoryStore();
    const { importing, ledger, stock } = shop(store);
    const apply = store.apply.bind(store);
    vi.spyOn(store, 'apply').mockImplementationOnce(apply).mockRejectedValueOnce(new Error('The server is gone.'));
    const file = `${many(1500, 5)}sh,s0,5\n`;
    expect(await importing(file)).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('Stopped after 1,000 rows'),
    });
    await sell(ledger, 'S0', 2);
    expect((await importing(file)).json).toMatchObject({ applied: true, alreadyApplied: 1000, created: 501 });
    expect(Object.values(await stock()).reduce((sum, units) => sum + units)).toBe(1501 * 5 - 2);
  });
});

describe('kucun export', () => {
  const pieces = [
    '=',
    '+',
    '-',
    '@',
    "'",
    '"',
    ';',
    ',',
    '\t',
    '\r',
    '\n',
    ' ',
    '0',
    '1',
    'A',
    '茶🍵',
    '<&',
    '_x0041_',
    '\x01',
    '|',
  ];
  const code = fc.array(fc.constantFrom(...pieces), { minLength: 1, maxLength: 5 }).map((parts) => parts.join(''));
  const skus = [...new Set(fc.sample(code, { seed: 8, numRuns: 1500 }))].filter((sku) => sku.trim() !== '');

  it.each(['csv', 'xlsx'])('writes %s that imports as the same stock, whatever the text', async (format) => {
    const [source, target, path] = [shop(), shop(), fileOf('', `stock.${format}`)];
    const lines = skus.map((sku, n) => ({ sku, quantity: (n + 1) / 8, status: n % 2 ? 'saleable' : '-held' }));
    await source.ledger.receive({ id: 'po', owner: 'acme', location: '=1+1', lines });
    expect((await source.run('export', path, '--json')).json.levels).toBe(skus.length);
    expect(await target.run('import', path, '--allow-lookalikes')).toMatchObject({ status: 0 });
    expect(await target.stock()).toEqual(await source.stock());
  });

  it('starts no cell with a formula, under any separator, and keeps a negative number', async () => {
    const { ledger, run, importing } = shop();
    await ledger.receive({ id: 'po', location: 'sh', lines: skus.map((sku) => ({ sku, quantity: 1 })) });
    await sell(ledger, 'OVERSOLD', 2, { force: true });
    const { stdout } = await run('export');
    const cells = [...parse(stdout).map((row) => row[1]), ...stdout.split(/[;\t\r\n]/)];
    expect(cells.filter((cell) => /^[" ]*[=+\-@]/.test(cell))).toEqual([]);
    expect(stdout).toContain('\r\nsh,OVERSOLD,-2,0,-2,');
    expect((await importing(stdout)).json).toMatchObject({ unchanged: skus.length + 1 });
    expect((await run('export', '--json', '--sku', 'OVERSOLD')).json).toMatchObject([{ onHand: -2 }]);
  });

  it('leaves the old file, and no other, if it fails', async () => {
    const store = memoryStore();
    vi.spyOn(store, 'scanLevels').mockRejectedValue(new Error('The server is gone.'));
    const path = fileOf('yesterday', 'stock.csv');
    expect((await shop(store).run('export', path)).status).toBe(1);
    expect([readFileSync(path, 'utf8'), readdirSync(dirname(path))]).toEqual(['yesterday', ['stock.csv']]);
  });
});
