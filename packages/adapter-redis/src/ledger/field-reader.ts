import { Batcher } from '@kucun/core/adapter';

export type Texts = (string | null)[];

export const FIELDS_AT_ONCE = 1000;

/** Joins concurrent reads of one hash into one command: most of a read's cost is in sending it. */
export function fieldReader<Reply extends Texts | undefined>(
  read: (fields: string[]) => Promise<Reply>,
): Batcher<readonly string[], Reply> {
  const send = async (lists: (readonly string[])[]): Promise<Reply[]> => {
    const fields: string[] = [];
    for (const list of lists) for (const field of list) fields.push(field);
    const texts = await read(fields);
    let end = 0;
    return lists.map(({ length }) => {
      end += length;
      return texts?.slice(end - length, end) as Reply;
    });
  };
  return new Batcher(send, { batchSizeMax: FIELDS_AT_ONCE, queueSizeMax: Infinity, sizeOf: ({ length }) => length });
}
