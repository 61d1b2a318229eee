/** Walks a keyset: each page is read behind the last row of the one before, until one comes back short. */
export async function* pages<Row>(
  limit: number,
  read: (last: Row | undefined, limit: number) => Promise<readonly Row[]>,
): AsyncGenerator<readonly Row[]> {
  for (let last: Row | undefined; ; ) {
    const page = await read(last, limit);
    if (page.length > 0) yield page;
    if (page.length < limit) return;
    last = page.at(-1);
  }
}

export function chunks<Row>(rows: readonly Row[], size: number): (readonly Row[])[] {
  if (rows.length <= size) return rows.length > 0 ? [rows] : [];
  return Array.from({ length: Math.ceil(rows.length / size) }, (_, index) =>
    rows.slice(index * size, (index + 1) * size),
  );
}

export function groupBy<Row, Key>(rows: Iterable<Row>, keyOf: (row: Row) => Key): Map<Key, Row[]> {
  const groups = new Map<Key, Row[]>();
  for (const row of rows) {
    const key = keyOf(row);
    const group = groups.get(key);
    if (group) group.push(row);
    else groups.set(key, [row]);
  }
  return groups;
}

/** Fetches the next page while the caller works on this one. */
export async function* readAhead<Page>(source: AsyncIterable<Page>): AsyncGenerator<Page> {
  const iterator = source[Symbol.asyncIterator]();
  for (let next = await iterator.next(); !next.done; ) {
    const coming = iterator.next();
    // If the caller stops early, nobody is left to hear of a failure.
    coming.catch(() => {});
    yield next.value;
    next = await coming;
  }
}

export interface Taken<Row> {
  rows: Row[];
  hasMore: boolean;
}

/** The first rows of a list that may be very long. `isEnough` may end it before the limit. */
export async function take<Row>(
  source: AsyncIterable<Row>,
  limit: number,
  isEnough: (count: number) => boolean = () => false,
): Promise<Taken<Row>> {
  const rows: Row[] = [];
  for await (const row of source) {
    if (rows.length === limit || isEnough(rows.length)) return { rows, hasMore: true };
    rows.push(row);
  }
  return { rows, hasMore: false };
}
