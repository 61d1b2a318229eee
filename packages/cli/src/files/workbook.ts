import { posix } from 'node:path';
import { type Archive, openArchive } from './archive.ts';
import type { Merge } from './grid.ts';
import { CellText, type Lookups, type SheetRow, type Style, sheetRows } from './sheet.ts';
import { isTrue, localName, readXml, unescapeXml } from './xml.ts';

// Read here, on a zip and an XML library, because the xlsx libraries keep a whole sheet in memory or misread some cells.

/** The formats that a workbook need not spell out, with those of East Asia and Thailand. */
const DATE_FORMAT_IDS = [
  [14, 22],
  [27, 36],
  [45, 47],
  [50, 58],
  [71, 81],
] as const;
const FORMAT_LITERALS = /"[^"]*"|[\\_*].|\[[^\]]*\]|am\/pm/gi;
const STARTS_WITH_DATE_PART = /^[^a-z0#?]*[ymdhs]+(?![a-z])/i;

export interface Sheet {
  name: string;
  /** A few rows at a time. Each call reads the sheet anew, and at its end adds to `merges`. */
  rows(merges?: Merge[]): AsyncIterable<readonly SheetRow[]>;
}

interface Relation {
  id: string;
  type: string;
  path: string;
}

async function relationsOf(archive: Archive): Promise<Relation[]> {
  const relations: Relation[] = [];
  await readXml(archive.read('xl/_rels/workbook.xml.rels'), {
    open(name, attributes): void {
      if (name !== 'Relationship') return;
      const { Id: id = '', Type = '', Target = '' } = attributes();
      relations.push({ id, type: posix.basename(Type), path: posix.resolve('/xl', unescapeXml(Target)).slice(1) });
    },
  });
  return relations;
}

async function stringsIn(part: AsyncIterable<Buffer>): Promise<string[]> {
  const strings: string[] = [];
  const text = new CellText();
  await readXml(part, {
    open: (name) => text.open(name),
    text: (some) => text.add(some),
    close: (name) => (name === 'si' ? strings.push(text.take()) : text.close(name)),
  });
  return strings;
}

function isDateFormat(id: number, code: string | undefined): boolean {
  if (code === undefined) return DATE_FORMAT_IDS.some(([first, last]) => id >= first && id <= last);
  return STARTS_WITH_DATE_PART.test(unescapeXml(code).replace(FORMAT_LITERALS, ' '));
}

function styleOf(id: number, code: string | undefined): Style {
  return isDateFormat(id, code) ? 'date' : code?.match(/^00+$/)?.[0].length;
}

async function stylesIn(part: AsyncIterable<Buffer>): Promise<Style[]> {
  const codes = new Map<number, string | undefined>();
  const styles: Style[] = [];
  let inCellStyles = false;
  await readXml(part, {
    open(name, attributes): void {
      const { numFmtId, formatCode } = attributes();
      const id = Number(numFmtId);
      inCellStyles ||= name === 'cellXfs';
      if (name === 'numFmt') codes.set(id, formatCode);
      else if (name === 'xf' && inCellStyles) styles.push(styleOf(id, codes.get(id)));
    },
    close(name): void {
      inCellStyles &&= name !== 'cellXfs';
    },
  });
  return styles;
}

/** The sheets that have cells. Throws, with the cause alone, if the workbook is damaged or past its limits. */
export async function openWorkbook(content: Buffer): Promise<Sheet[]> {
  const archive = await openArchive(content);
  const relations = await relationsOf(archive);
  const listOf = async <Item>(
    type: string,
    read: (part: AsyncIterable<Buffer>) => Promise<Item[]>,
  ): Promise<Item[]> => {
    const path = relations.find((relation) => relation.type === type)?.path ?? `xl/${type}.xml`;
    return archive.has(path) ? read(archive.read(path)) : [];
  };
  const lookups: Lookups = {
    strings: await listOf('sharedStrings', stringsIn),
    styles: await listOf('styles', stylesIn),
    countsFrom1904: false,
    awaitsCalculation: false,
  };
  const sheets: Sheet[] = [];
  await readXml(archive.read('xl/workbook.xml'), {
    open(element, attributes): void {
      const { name = '', date1904, fullCalcOnLoad, ...rest } = attributes();
      lookups.countsFrom1904 ||= isTrue(date1904);
      lookups.awaitsCalculation ||= isTrue(fullCalcOnLoad);
      if (element !== 'sheet') return;
      const id = Object.entries(rest).find(([key]) => localName(key) === 'id')?.[1];
      const { type, path = '' } = relations.find((relation) => relation.id === id) ?? {};
      if (type === 'worksheet')
        sheets.push({ name: unescapeXml(name), rows: (merges) => sheetRows(archive.read(path), lookups, merges) });
    },
  });
  return sheets;
}
