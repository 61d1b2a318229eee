import zlib from 'node:zlib';
import yauzl, { type Entry } from 'yauzl';

/** Sheets are streamed, but the strings that they share are kept. */
const UNPACKED_MB_MAX = 250;

/** The XML parts of a workbook, by their paths. */
export interface Archive {
  has(path: string): boolean;
  read(path: string): AsyncIterable<Buffer>;
}

/** Throws, with the cause alone, if the archive is damaged or too large. */
export async function openArchive(content: Buffer): Promise<Archive> {
  const zip = await yauzl.fromBufferPromise(content);
  const parts = new Map<string, Entry>();
  for await (const entry of zip.eachEntry())
    if (/\.xml(\.rels)?$/.test(entry.fileName)) parts.set(entry.fileName, entry);
  if ([...parts.values()].reduce((bytes, part) => bytes + part.uncompressedSize, 0) > UNPACKED_MB_MAX * 1e6) {
    throw new Error(`it unpacks to over ${UNPACKED_MB_MAX} MB`);
  }

  /** Fails if the part is longer than the archive says. */
  async function* read(path: string): AsyncGenerator<Buffer> {
    const part = parts.get(path);
    if (!part) throw new Error(`it has no ${path}`);
    yield* await zip.openReadStreamPromise(part);
  }

  for (const [path, { crc32 }] of parts) {
    let checksum = 0;
    // Node has it from 20.15.
    for await (const piece of read(path)) checksum = zlib.crc32?.(piece, checksum) ?? crc32;
    if (checksum !== crc32) throw new Error(`${path} is damaged`);
  }
  return { has: (path) => parts.has(path), read };
}
