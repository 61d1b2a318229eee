import type { SourcePage } from './source.ts';

/** Reads on while earlier pages are being written, and reports them written in their order. */
export async function pipe(
  pages: AsyncIterable<SourcePage>,
  writesAtOnce: number,
  write: (page: SourcePage) => Promise<void>,
  onWritten: (page: SourcePage) => void,
): Promise<void> {
  const underWay: Promise<SourcePage>[] = [];
  try {
    for await (const page of pages) {
      if (underWay.length >= writesAtOnce) onWritten(await (underWay.shift() as Promise<SourcePage>));
      const writing = write(page).then(() => page);
      // It is awaited in its turn.
      writing.catch(() => {});
      underWay.push(writing);
    }
    for (const writing of underWay) onWritten(await writing);
  } finally {
    await Promise.allSettled(underWay);
  }
}
