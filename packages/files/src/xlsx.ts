import { invalidInput } from '@kucun/core/adapter';
import { Zip, ZipDeflate } from 'fflate';
import type { Batches, Cell } from './rows.ts';

// The sheet is written as its rows arrive. The libraries that write xlsx on Node 20 keep every cell until the end.

const ROWS_MAX = 1_048_576;
const XML = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n';
const SCHEMAS = 'http://schemas.openxmlformats.org';
const MAIN = `${SCHEMAS}/spreadsheetml/2006/main`;
const RELATIONS = `${SCHEMAS}/officeDocument/2006/relationships`;
const TYPE = 'application/vnd.openxmlformats-officedocument.spreadsheetml';

function relations(...targets: [type: string, path: string][]): string {
  const list = targets.map(
    ([type, path], at) => `<Relationship Id="rId${at + 1}" Type="${RELATIONS}/${type}" Target="${path}"/>`,
  );
  return `<Relationships xmlns="${SCHEMAS}/package/2006/relationships">${list.join('')}</Relationships>`;
}

const FIXED_PARTS: Record<string, string> = {
  '[Content_Types].xml':
    `<Types xmlns="${SCHEMAS}/package/2006/content-types">` +
    '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>' +
    `<Override PartName="/xl/workbook.xml" ContentType="${TYPE}.sheet.main+xml"/>` +
    `<Override PartName="/xl/styles.xml" ContentType="${TYPE}.styles+xml"/>` +
    `<Override PartName="/xl/worksheets/sheet1.xml" ContentType="${TYPE}.worksheet+xml"/></Types>`,
  '_rels/.rels': relations(['officeDocument', 'xl/workbook.xml']),
  'xl/_rels/workbook.xml.rels': relations(['worksheet', 'worksheets/sheet1.xml'], ['styles', 'styles.xml']),
  'xl/workbook.xml': `<workbook xmlns="${MAIN}" xmlns:r="${RELATIONS}"><sheets><sheet name="Sheet1" sheetId="1" r:id="rId1"/></sheets></workbook>`,
  // Style 1 is the format Text, which keeps a cell text even after someone edits it.
  'xl/styles.xml':
    `<styleSheet xmlns="${MAIN}"><fonts count="1"><font><sz val="11"/><name val="Calibri"/></font></fonts>` +
    '<fills count="2"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>' +
    '<borders count="1"><border/></borders><cellStyleXfs count="1"><xf/></cellStyleXfs>' +
    '<cellXfs count="2"><xf numFmtId="0" xfId="0"/><xf numFmtId="49" xfId="0" applyNumberFormat="1"/></cellXfs>' +
    '<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>',
};

const SHEET_START =
  `${XML}<worksheet xmlns="${MAIN}"><sheetViews><sheetView workbookViewId="0">` +
  '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>' +
  '<sheetFormatPr defaultColWidth="16" defaultRowHeight="15"/><sheetData>';

const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;' };

/** What XML cannot hold is spelt `_xHHHH_`, as is an underscore that would read as the start of that. */
function escaped(text: string): string {
  return text.replace(
    /[&<>\p{Cc}\uFFFE\uFFFF]|_(?=x[\da-fA-F]{4})/gu,
    (character) => ENTITIES[character] ?? `_x${character.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}_`,
  );
}

function columnName(index: number): string {
  return (index < 26 ? '' : columnName(Math.floor(index / 26) - 1)) + String.fromCharCode(65 + (index % 26));
}

function cellXml(cell: Cell, address: string): string {
  if (cell === undefined || cell === null) return '';
  if (Number.isFinite(cell)) return `<c r="${address}"><v>${cell}</v></c>`;
  return `<c r="${address}" s="1" t="inlineStr"><is><t xml:space="preserve">${escaped(String(cell))}</t></is></c>`;
}

function rowXml(cells: readonly Cell[], row: number): string {
  if (row > ROWS_MAX) throw invalidInput('A sheet holds 1,048,576 rows. Choose CSV, or fewer rows.');
  return `<row r="${row}">${cells.map((cell, at) => cellXml(cell, columnName(at) + row)).join('')}</row>`;
}

export async function* writeXlsx(batches: Batches): AsyncGenerator<Uint8Array> {
  const ready: Uint8Array[] = [];
  const zip = new Zip((error, bytes) => {
    if (error) throw error;
    ready.push(bytes);
  });
  const open = (path: string): ZipDeflate => {
    const part = new ZipDeflate(path, { level: 1 });
    zip.add(part);
    return part;
  };
  for (const [path, xml] of Object.entries(FIXED_PARTS)) open(path).push(Buffer.from(XML + xml), true);
  const sheet = open('xl/worksheets/sheet1.xml');
  sheet.push(Buffer.from(SHEET_START));
  let count = 0;
  for await (const rows of batches) {
    sheet.push(Buffer.from(rows.map((cells) => rowXml(cells, ++count)).join('')));
    yield* ready.splice(0);
  }
  sheet.push(Buffer.from('</sheetData></worksheet>'), true);
  zip.end();
  yield* ready;
}
