import { zipSync } from 'fflate';

const RELATIONS = 'http://schemas.openxmlformats.org/officeDocument/2006/relationships';

/**
 * An xlsx file as Excel lays it out: shared strings, no row for an empty one, and dates as styled numbers.
 * `edit` rewrites the XML of its parts.
 */
export function workbook(sheets: Record<string, unknown[][]>, edit = (xml: string) => xml) {
  const strings = [];
  const cell = (value, address) => {
    if (value instanceof Date) return `<c r="${address}" s="1"><v>${value.getTime() / 864e5 + 25_569}</v></c>`;
    if (typeof value === 'string') return `<c r="${address}" t="s"><v>${strings.push(value) - 1}</v></c>`;
    return value === null ? '' : `<c r="${address}"><v>${value}</v></c>`;
  };
  const row = (cells, at) =>
    cells.length === 0
      ? ''
      : `<row r="${at + 1}">${cells.map((one, n) => cell(one, 'ABCDEFGH'[n] + (at + 1))).join('')}</row>`;
  const names = Object.keys(sheets);
  const relation = (id, type, path) => `<Relationship Id="${id}" Type="${RELATIONS}/${type}" Target="${path}"/>`;
  const parts = {
    ...Object.fromEntries(
      names.map((name, n) => [
        `xl/worksheets/sheet${n}.xml`,
        `<worksheet><sheetData>${sheets[name].map(row).join('')}</sheetData></worksheet>`,
      ]),
    ),
    'xl/sharedStrings.xml': `<sst>${strings.map((text) => `<si><t xml:space="preserve">${text}</t></si>`).join('')}</sst>`,
    'xl/styles.xml': '<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>',
    'xl/workbook.xml': `<workbook xmlns:r="${RELATIONS}"><sheets>${names.map((name, n) => `<sheet name="${name}" sheetId="${n + 1}" r:id="s${n}"/>`).join('')}</sheets></workbook>`,
    'xl/_rels/workbook.xml.rels': `<Relationships>${[
      ...names.map((_, n) => relation(`s${n}`, 'worksheet', `worksheets/sheet${n}.xml`)),
      relation('t', 'sharedStrings', 'sharedStrings.xml'),
      relation('u', 'styles', 'styles.xml'),
    ].join('')}</Relationships>`,
  };
  return Buffer.from(
    zipSync(Object.fromEntries(Object.entries(parts).map(([path, xml]) => [path, Buffer.from(edit(xml))]))),
  );
}
