import { describe, expect, it } from 'vitest';
import { type OrderFileFlags, readOrders } from '../src/replay/orders.ts';
import { fileOf } from './files.ts';

async function read(content: string | Buffer, flags?: OrderFileFlags) {
  const { movements } = await readOrders(fileOf(content), flags);
  return movements.map(({ kind, id, location, lines }) => {
    const shown = [...lines].map(([{ sku }, quantity]) => `${sku}×${quantity / 1000}`);
    return `${kind} ${id}@${location} ${shown.join(' ')}`;
  });
}

const HEADER = 'order,sku,quantity\n';
const CLEAN = `${HEADER}1,茶,2\n2,RICE,-1.5\n`;

describe('a file as people save it', () => {
  it.each<[string, string | Buffer, OrderFileFlags?]>([
    ['clean', CLEAN],
    ['with a BOM and CRLF', `\uFEFF${CLEAN.replaceAll('\n', '\r\n')}`],
    ['with mixed line ends', 'order,sku,quantity\r\n1,茶,2\n2,RICE,-1.5\r'],
    ["as Excel's Unicode text", Buffer.from(`\uFEFF${CLEAN.replaceAll(',', '\t')}`, 'utf16le')],
    ['with semicolons and decimal commas', 'sep=;\nOrder No.;SKU;QTY\n1;茶;2,00\n2;RICE;-1,5\n'],
    ['with a title and empty rows', `Orders, 2 January\n\n,,\n${HEADER}1,茶,2\n,,\n\n2,RICE,−1.50\n`],
    ['with a space after each comma', CLEAN.replaceAll(',', ', ')],
    ['with a minus in brackets', CLEAN.replace('-1.5', '(1.5)')],
    ['with a minus behind', CLEAN.replace('-1.5', '1.5-')],
    ['with Chinese headers', '商品编码,数量,订单号\n茶,２,1\nRICE,-1.5,2\n'],
    ['joined from two exports', `${HEADER}1,茶,2\n\uFEFF${HEADER}2,RICE,-1.5\n`],
    ['with a row id and inch marks', 'id,Order ID,note,SKU,Quantity\n7,1,a 7" pot,茶,2\n8,2,"a,\nb",RICE,-1.5,,\n'],
    ['with named columns', 'a,b,c\n1,茶,2\n2,RICE,-1.5', { orderColumn: 'A', skuColumn: 'b', quantityColumn: 'c' }],
    ['in GBK', Buffer.from(CLEAN.replace('茶', '\xb2\xe8'), 'latin1'), { encoding: 'gbk' }],
  ])('%s', async (_, content, flags) => {
    expect(await read(content, flags)).toEqual(['deduct 1@main 茶×2', 'receive 2@main RICE×1.5']);
  });

  it.each<[string, string, number, OrderFileFlags?]>([
    [',', '1.250', 1.25],
    [',', '"1,250.5"', 1250.5],
    [',', '"1,250"', 1250, { decimal: '.' }],
    [';', '1.250', 1250, { decimal: ',' }],
    [',', '1.25E+03', 1250],
    [';', '0,250', 0.25],
    [';', '1\u00a0250', 1250],
  ])('between "%s", reads %s as %d', async (delimiter, cell, quantity, flags) => {
    const content = `${HEADER}1,A,`.replaceAll(',', delimiter) + cell;
    expect(await read(content, flags)).toEqual([`deduct 1@main A×${quantity}`]);
  });
});

describe('orders', () => {
  it('stand at their first row, and sum a SKU exactly', async () => {
    expect(await read(`${HEADER}1,A,0.1\n2,A,1\n1,B,1\n1,A,0.2\n`)).toEqual([
      'deduct 1@main A×0.3 B×1',
      'deduct 2@main A×1',
    ]);
  });

  it('keep ids and SKUs as exact text', async () => {
    expect(await read(`${HEADER}1,a1,1\n1,A1,1\n1,A1 ,1\n01,__proto__,1\n`)).toEqual([
      'deduct 1@main a1×1 A1×1 A1 ×1',
      'deduct 01@main __proto__×1',
    ]);
  });

  it('split by sign and by location, and leave out zeros', async () => {
    expect(await read('order,sku,qty,warehouse\n1,A,2,\n1,B,-1,\n1,C,0,\n1,A,3,east\n2,A,0,\n')).toEqual([
      'receive 1@main B×1',
      'deduct 1@main A×2',
      'deduct 1@east A×3',
    ]);
  });
});

describe('a bad file', () => {
  const many = Array.from({ length: 10_001 }, (_, sku) => `1,S${sku},1\n`).join('');
  it.each<[string | Buffer, string, OrderFileFlags?]>([
    [`${HEADER}1,A,1\n\n2,A,two\n`, 'Line 4, column 3 (quantity): "two" is not a number.'],
    [`${HEADER}1,"A\r\nB",1\r\n2,"C\r\nD",\r\n`, 'Line 4, column 3 (quantity): It is empty.'],
    [`${HEADER}Total,,3\n`, 'Line 2, column 2 (sku): It is empty.'],
    [`${HEADER}1,A,0x10\n`, 'is not a number'],
    [`${HEADER}1,A,0.0001\n`, 'at most 3 decimals'],
    [`${HEADER}1,A,1000000000000\n1,A,1\n`, "Line 3, column 3 (quantity): The order's total"],
    [`${HEADER}1,A,"1,250"\n`, 'may mean 1250 or 1.25'],
    ['order;sku;quantity\n1;A;1.250\n', 'may mean 1.25 or 1250'],
    [`${HEADER}1,A,1,5\n`, 'Line 2, column 4: The row is longer than the header'],
    [`${HEADER}1,6.9E+12,1\n`, 'A spreadsheet has rounded'],
    [`${HEADER}${'x'.repeat(256)},A,1\n`, 'Line 2, column 1 (order): It must be at most 255'],
    [`${HEADER}1,A,1\n2,"A,1\n3,A,1\n`, 'Line 3: not valid CSV'],
    [Buffer.from(`${HEADER}1,\xb2\xe8,1\n`, 'latin1'), '--encoding'],
    [HEADER + many, 'Line 10002, column 3 (quantity): Order "1" has more than 10,000 SKUs'],
    ['order,sku,price\n1,A,1\n', 'no column for the quantity'],
    ['order,sku,qty,Quantity\n1,A,1,2\n', 'Choose with --quantity-column'],
    [CLEAN, 'no column "site"', { locationColumn: 'site' }],
    [HEADER, 'no orders'],
    ['', 'no rows'],
  ])('is refused with its cause (%#)', async (content, message, flags) => {
    await expect(read(content, flags)).rejects.toMatchObject({
      code: 'INVALID_INPUT',
      message: expect.stringContaining(message),
    });
  });
});
