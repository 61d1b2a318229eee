import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { describe, expect, it, vi } from 'vitest';
import { shop } from './cli.ts';
import { fileOf } from './files.ts';
import { workbook } from './workbook.ts';

vi.setConfig({ testTimeout: 60_000 });

const HEADER = ['sku', 'quantity'];
const ROW = '<c r="A2" t="s"><v>2</v></c><c r="B2"><v>12</v></c>';
const edited = (edit) => workbook({ A: [HEADER, ['茶🍵', 12]] }, edit);
const withSku = (cell) => edited((xml) => xml.replace(ROW, `${cell}<c r="B2"><v>12</v></c>`));
const formatted = (code, sku = '$&') =>
  edited((xml) =>
    xml
      .replace('"A2" t="s"><v>2', sku)
      .replace('<c r="B2">', '<c r="B2" s="1">')
      .replace('numFmtId="14"', 'numFmtId="164"')
      .replace('<cellXfs>', `<numFmts><numFmt numFmtId="164" formatCode="${code}"/></numFmts><cellXfs>`),
  );
const GRADED = [
  [...HEADER, 'grade', 'note'],
  ['茶', 1, 2, 'checked'],
  ['TEA', 1],
];
const merging = (rows, range) =>
  workbook({ A: rows }, (xml) =>
    xml.replace('</sheetData>', `</sheetData><mergeCells><mergeCell ref="${range}"/></mergeCells>`),
  );
/** As libraries write it, which leave the calculating to the spreadsheet. */
const uncalculated = (value) =>
  edited((xml) =>
    xml.replace('<v>12</v>', `<f>C2</f><v>${value}</v>`).replace('</sheets>', '</sheets><calcPr fullCalcOnLoad="1"/>'),
  );

describe('a workbook', () => {
  it.each([
    ['characters as numbers', edited((xml) => xml.replace('茶🍵', '&#33590;&#x1F375;'))],
    ["characters in Excel's escapes", edited((xml) => xml.replace('🍵', '_xD83C__xDF75_'))],
    ['CDATA', edited((xml) => xml.replace('🍵', '<![CDATA[🍵]]>'))],
    [
      'formatted text and its pronunciation',
      withSku('<c r="A2" t="inlineStr"><is><r><t>茶</t></r> <r><t>🍵</t></r><rPh><t>cha</t></rPh></is></c>'),
    ],
    ['a formula', withSku('<c r="A2" t="str"><f>C2&amp;D2</f><v>茶🍵</v></c>')],
    ['a formula whose writer gave its value', uncalculated(12)],
    ['merged cells in a column that is not read', merging([GRADED[0], ['茶🍵', 12, null, 'checked']], 'D2:D3')],
    ['a header of merged cells', merging([HEADER, [], ['茶🍵', 12]], 'A1:A2')],
    ['prefixed names', edited((xml) => xml.replace(/<(\/?)(?!\/)/g, '<$1x:'))],
    ['no addresses', edited((xml) => xml.replace(/ r="\w+"/g, ''))],
    ['absolute paths', edited((xml) => xml.replaceAll('Target="', 'Target="/xl/'))],
    [
      'a button below rows that are only formatted',
      edited((xml) => xml.replace('</sheetData>', '<row r="1048576"/></sheetData><from><xdr:row>1</xdr:row></from>')),
    ],
    ['a note beside the table', workbook({ A: [HEADER, ['茶🍵', 12, null, 'checked']] })],
    [
      'a chart on a sheet of its own',
      workbook({ Chart: [], A: [HEADER, ['茶🍵', 12]] }, (xml) => xml.replace('/worksheet"', '/chartsheet"')),
    ],
    ...['General', '000', '0 pcs', '[Red]&quot;days &quot;0.0', '_(* #,##0_)'].map((code) => [code, formatted(code)]),
  ])('with %s gives the same stock', async (_, content) => {
    const { importing, stock } = shop();
    expect(await importing(content)).toMatchObject({ status: 0 });
    expect(await stock()).toEqual({ '茶🍵@main': 12 });
  });

  it.each([
    ['an error', edited((xml) => xml.replace('"B2"><v>12', '"B2" t="e"><v>#N/A')), 'the error #N/A'],
    [
      'an error for a grade',
      workbook(
        {
          A: [
            [...HEADER, 'grade'],
            ['茶', 1, 2],
          ],
        },
        (xml) => xml.replace('"C2"><v>2', '"C2" t="e"><v>#REF!'),
      ),
      'the error #REF!',
    ],
    ['a formula with no value', edited((xml) => xml.replace('<v>12</v>', '<f>C2</f><v/>')), 'never calculated'],
    ['a formula with 0 in place of its value', uncalculated(0), 'never calculated'],
    ['one grade merged over two rows', merging(GRADED, 'C2:C3'), 'Line 2, column 3 (grade): It is merged'],
    ['a date', formatted('m&quot;月&quot;d&quot;日&quot;'), 'the date 1900-01-11'],
    ['a compact date', formatted('yyyymmdd'), 'the date 1900-01-11'],
    ['a lost string', withSku('<c r="A2" t="s"><v>9</v></c>'), 'cannot be read as an xlsx workbook'],
    ['a sheet cut short', edited((xml) => xml.replace('</sheetData></worksheet>', '')), 'cannot be read'],
    ['a stray cell', edited((xml) => xml.replace('"B2"', '"XFD4000"').replace('r="2"', 'r="4000"')), 'stray cell'],
  ])('with %s is refused', async (_, content, message) => {
    const refusal = await shop().importing(content, '--skip-empty');
    expect(refusal).toMatchObject({ status: 2, stderr: expect.stringContaining(message) });
  });

  it('gives the 0 or the empty text that a formula came to', async () => {
    const { importing, stock } = shop();
    const cells = '<f>E2</f><v>0</v></c><c r="C2" t="str"><f>""</f><v></v>';
    await importing(workbook({ A: [GRADED[0], ['茶', 12]] }, (xml) => xml.replace('<v>12</v>', cells)));
    expect(await stock()).toEqual({ '茶@main': 0 });
  });

  it('keeps the zeros that a format puts in front of a code', async () => {
    const { importing, stock } = shop();
    await importing(formatted('000000', '"A2" s="1"><v>123'));
    expect(await stock()).toEqual({ '000123@main': 12 });
  });

  it('is read in less memory than its sheet takes', async () => {
    const rows = Array.from({ length: 20_000 }, (_, n) => [n, 1]);
    const note = `<c t="inlineStr"><is><t>茶${'x'.repeat(3000)}</t></is></c></row>`;
    const path = fileOf(
      workbook({ A: [HEADER, ...rows] }, (xml) =>
        xml
          .replace(/<c r="(A\d+)"><v>(\d+)<\/v>/g, '<c r="$1" t="inlineStr"><is><t>A-LONG-PRODUCT-CODE-$2</t></is>')
          .replace(/(<c r="B(\d+)"[^/]*\/v><\/c>)<\/row>/g, `$1${note.replace('<c', '<c r="C$2"')}`),
      ),
    );
    const script = `
      const { readStockFile } = await import('${new URL('../src/stock/stock-file.ts', import.meta.url)}');
      console.log((await readStockFile(process.argv[1], {})).lines.length);`;
    const source = fileURLToPath(new URL('../../../scripts/source.mjs', import.meta.url));
    const flags = ['--max-old-space-size=64', '--import', source, '--input-type=module', '-e', script, path];
    expect((await promisify(execFile)(process.execPath, flags)).stdout).toBe('20000\n');
  });
});
