import type { Readable } from 'node:stream';
import zlib from 'node:zlib';
import yauzl, { type Entry } from 'yauzl';

// The workbook's reader checks no size or checksum, and fills every gap between cells. So the archive is looked at first.

/** The reader recurses once for every few milliseconds of parsing, and ran out of stack at 500. */
const UNPACKED_MB_MAX = 250;
const SHEET_ROWS_MAX = 1_048_576;
/** Rows times columns, empty cells included, over all sheets. */
const CELLS_MAX = 50_000_000;
/** An empty row takes the memory of about this many cells. */
const CELLS_PER_EMPTY_ROW = 4;
const TAG_LENGTH_MAX = 1000;
const ADDRESS = /<(?:\w+:)?(?:c|row)\s(?:[^<>]{0,300}\s)?r=["']([A-Z]{0,9})(\d{1,20})[^<>]{0,600}>/g;

/** How far the cells of one sheet reach. */
class Extent {
  #lastRow = 0;
  #rows = 0;
  #column = '';
  #tail = '';

  get cells(): number {
    const columns = [...this.#column].reduce((sum, letter) => sum * 26 + letter.charCodeAt(0) - 64, 0);
    return Math.max(this.#rows * columns, this.#lastRow * CELLS_PER_EMPTY_ROW);
  }

  read(piece: Buffer): void {
    const text = this.#tail + piece.toString('latin1');
    for (const [tag, column = '', row] of text.matchAll(ADDRESS)) {
      this.#lastRow = Math.max(this.#lastRow, Number(row));
      // A cell that has only a format is not kept.
      if (column === '' || tag.endsWith('/>')) continue;
      this.#rows = Math.max(this.#rows, Number(row));
      if ((column.length - this.#column.length || Number(column > this.#column)) > 0) this.#column = column;
    }
    if (this.#lastRow > SHEET_ROWS_MAX) throw new Error('a sheet has more than 1,048,576 rows');
    this.#tail = text.slice(-TAG_LENGTH_MAX);
  }
}

/** The stream fails if the part is longer than the archive says. */
async function cellsIn(part: Readable, { fileName, crc32 }: Entry): Promise<number> {
  const extent = new Extent();
  let checksum = 0;
  for await (const piece of part) {
    extent.read(piece);
    // Node has it from 20.15.
    checksum = zlib.crc32?.(piece, checksum) ?? crc32;
  }
  if (checksum !== crc32) throw new Error(`${fileName} is damaged`);
  return extent.cells;
}

/** Throws, with the cause alone, if a workbook is damaged or would take more memory than its limits allow. */
export async function checkArchive(content: Buffer): Promise<void> {
  const archive = await yauzl.fromBufferPromise(content);
  const parts: Entry[] = [];
  for await (const entry of archive.eachEntry()) if (/\.xml(\.rels)?$/.test(entry.fileName)) parts.push(entry);
  if (parts.reduce((bytes, part) => bytes + part.uncompressedSize, 0) > UNPACKED_MB_MAX * 1e6) {
    throw new Error(`it unpacks to over ${UNPACKED_MB_MAX} MB`);
  }
  let cells = 0;
  for (const part of parts) {
    cells += await cellsIn(await archive.openReadStreamPromise(part), part);
    if (cells > CELLS_MAX) throw new Error('its rows times its columns are over 50,000,000; look for a stray cell');
  }
}
