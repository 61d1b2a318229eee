import { type Cell, MEDIA_TYPES, type Table, writeTable } from '@kucun/files';
import type { Visit } from './visit.ts';

export const KEY_FIELDS = ['owner', 'location', 'sku', 'grade', 'type', 'status'] as const;

/** Columns that are a row's own fields. */
export function fieldsOf<Name extends string>(names: readonly Name[]): Table<Partial<Record<Name, Cell>>>['columns'] {
  return Object.fromEntries(names.map((name) => [name, (row: Partial<Record<Name, Cell>>): Cell => row[name]]));
}

/** A failure before the first rows is an error page. A later one breaks the download, which never just ends short. */
export async function download<Row>(
  { site }: Visit,
  name: string,
  rows: Table<Row>['rows'],
  columns: Table<Row>['columns'],
): Promise<Response> {
  const pieces = writeTable({ format: 'csv', columns, rows });
  const first = await pieces.next();
  const body = new ReadableStream<Uint8Array>({
    start: (stream) => stream.enqueue(first.value),
    async pull(stream): Promise<void> {
      const next = await pieces.next().catch((error: unknown) => {
        site.log(error);
        throw new Error('kucun console: a download was broken off.');
      });
      if (next.done) stream.close();
      else stream.enqueue(next.value);
    },
    cancel: async () => void (await pieces.return(undefined)),
  });
  const disposition = `attachment; filename="${name.replace(/[^\w-]/g, '_')}.csv"`;
  return new Response(body, { headers: { 'Content-Type': MEDIA_TYPES.csv, 'Content-Disposition': disposition } });
}
