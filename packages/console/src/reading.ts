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

/** Gives `undefined` if the work takes longer. The work goes on. */
export async function within<Result>(waitMs: number, work: Promise<Result>): Promise<Result | undefined> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<undefined>((resolve) => {
    timer = setTimeout(resolve, waitMs, undefined);
  });
  return Promise.race([work, late]).finally(() => clearTimeout(timer));
}
