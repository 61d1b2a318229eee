import { type StockRow, type Tally, tallied } from './rows.ts';
import type { SourcePage } from './source.ts';

/** Everything up to a page. */
export interface Checkpoint {
  readonly cursor: unknown;
  readonly tally: Tally;
}

export interface Piping {
  readonly writeConcurrency: number;
  /** What came before the first page. */
  readonly before: Tally;
  write(rows: StockRow[], read: Tally): Promise<void>;
  /** In the order of the pages. */
  onWritten?(checkpoint: Checkpoint): void;
}

/**
 * Reads on while earlier pages are being written, and resolves to the tally of all. It keeps no row through a write:
 * rows that live that long reach the old heap, which costs both time and memory.
 */
export async function pipe(
  pages: AsyncIterable<SourcePage>,
  { writeConcurrency, before, write, onWritten }: Piping,
): Promise<Tally> {
  const underWay: { readonly writing: Promise<void>; readonly checkpoint: Checkpoint }[] = [];
  const finishOldest = async (): Promise<void> => {
    const { writing, checkpoint } = underWay.shift() as (typeof underWay)[number];
    await writing;
    onWritten?.(checkpoint);
  };
  let tally = before;
  try {
    for await (const { rows, cursor } of pages) {
      tally = tallied(tally, rows);
      const writing = write(rows, tally);
      // It is awaited in its turn.
      writing.catch(() => {});
      underWay.push({ writing, checkpoint: { cursor, tally } });
      if (underWay.length >= writeConcurrency) await finishOldest();
    }
    while (underWay.length > 0) await finishOldest();
    return tally;
  } finally {
    await Promise.allSettled(underWay.map(({ writing }) => writing));
  }
}
