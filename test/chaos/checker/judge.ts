import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { BookJudge } from './book.ts';
import { readCalls } from './calls.ts';
import { judgeCopies, judgePicture } from './copies.ts';
import { BOOKS, type Book, type Ending, type Entry, type Fault, type Picture, readLines } from './evidence.ts';
import { Findings } from './findings.ts';

export interface Verdict {
  breaches: Findings['breaches'];
  tallies: Record<Book, Record<string, number>>;
}

async function all<Value>(file: string): Promise<Value[]> {
  const values: Value[] = [];
  for await (const value of readLines<Value>(file)) values.push(value);
  return values;
}

/** Needs only the files of a run, so it can be repeated without the servers. */
export async function judge(directory: string): Promise<Verdict> {
  const findings = new Findings();
  const ending = JSON.parse(await readFile(join(directory, 'ending.json'), 'utf8')) as Ending;
  const faults = await all<Fault>(join(directory, 'faults.ndjson'));
  const calls = await readCalls(directory);
  const tallies = {} as Verdict['tallies'];
  for (const book of BOOKS) {
    const bookJudge = new BookJudge(book, calls[book], faults, findings);
    const pictures = book === 'default' ? await all<Picture>(join(directory, 'pictures.ndjson')) : [];
    await walk(join(directory, `journal-${book}.ndjson`), bookJudge, pictures, findings);
    bookJudge.finish(ending);
    tallies[book] = Object.fromEntries(Object.entries(bookJudge.tally).sort());
  }
  judgeCopies(findings, ending);
  return { breaches: findings.breaches, tallies };
}

async function walk(journal: string, bookJudge: BookJudge, pictures: Picture[], findings: Findings): Promise<void> {
  const { model, tally } = bookJudge;
  const waiting = pictures.toSorted((left, right) => right.position - left.position);
  function reach(position: number): void {
    while ((waiting.at(-1)?.position ?? Infinity) <= position) {
      const picture = waiting.pop() as Picture;
      judgePicture(findings, picture, model);
      tally[`pictures: ${picture.of}`] = (tally[`pictures: ${picture.of}`] ?? 0) + 1;
    }
  }
  reach(0);
  for await (const entry of readLines<Entry>(journal)) {
    bookJudge.read(entry);
    reach(entry.position);
  }
  for (const { of, position } of waiting)
    findings.add('diverged', `the ${of} was at ${position}, past the journal's end`);
}
