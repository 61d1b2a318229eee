import { createHash } from 'node:crypto';
import { messageOf, type Rejection, type Row, type StoredRow, type Write } from '@kucun/core/adapter';
import { bulk } from '../cluster/bulk.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { failure, reasonOf, type ServerError } from '../cluster/errors.ts';

/** Fields of our own, which only the documents that need them have. */
export const MOVED = 'kucun_moved';
export const LONG_ID = 'kucun_id';

const ID_BYTES_MAX = 512;
const VERSION_CONFLICT = 409;
/** The others, such as 403 and 404, are about the index and not about a row. */
const OF_THE_ROW = [400, 413];

export interface Found {
  readonly _id: string;
  readonly found?: boolean;
  readonly _version: number;
  readonly _source: Row;
  readonly error?: ServerError;
}

export function documentId(id: string): string {
  const fits = id.length * 3 <= ID_BYTES_MAX || Buffer.byteLength(id) <= ID_BYTES_MAX;
  return fits ? id : `sha256:${createHash('sha256').update(id).digest('hex')}`;
}

/** With an equal version allowed, a write can be sent again. */
export function action(index: string | undefined, id: string, version: number, body: Row | null): string {
  const target = `${index ? `"_index":"${index}",` : ''}"_id":${JSON.stringify(id)}`;
  const line = `{"${body ? 'index' : 'delete'}":{${target},"version":${version},"version_type":"external_gte"}}\n`;
  return body ? `${line}${JSON.stringify(body)}\n` : line;
}

function actionOf({ id, version, row, moved }: Write): string {
  const _id = documentId(id);
  const isPlain = row === null || (!moved && _id === id);
  const body = isPlain ? row : { ...row, ...(moved && { [MOVED]: true }), ...(_id !== id && { [LONG_ID]: id }) };
  return action(undefined, _id, version, body);
}

/** `others` are actions that must succeed too. A write that meets a newer version has nothing left to do. */
export async function writeRows(
  cluster: Cluster,
  index: string,
  writes: readonly Write[],
  others: readonly string[] = [],
): Promise<Rejection[]> {
  const rejections: Rejection[] = [];
  const ids: string[] = [];
  const actions: string[] = [];
  for (const write of writes) {
    try {
      actions.push(actionOf(write));
      ids.push(write.id);
    } catch (error) {
      rejections.push({ id: write.id, cause: `It is not JSON: ${messageOf(error)}` });
    }
  }
  for (const { at, status, type, reason } of await bulk(cluster, actions.concat(others), { index })) {
    const id = ids[at];
    if (status === VERSION_CONFLICT) continue;
    if (id === undefined || !OF_THE_ROW.includes(status)) throw failure(reason, { type });
    rejections.push({ id, cause: reason });
  }
  return rejections;
}

/** In real time, so with every write that has been answered. */
export async function getDocuments(cluster: Cluster, index: string, ids: readonly string[]): Promise<Found[]> {
  if (ids.length === 0) return [];
  const body = { ids: ids.map(documentId) };
  const { docs } = await cluster.request<{ docs: Found[] }>({ method: 'POST', path: `/${index}/_mget`, body });
  const error = docs.find((doc) => doc.error)?.error;
  if (error) throw failure(reasonOf(error), { type: error.type });
  return docs;
}

export function storedRow(id: string, { _version: version, _source = {} }: Found): StoredRow {
  const { [MOVED]: moved, [LONG_ID]: _, ...row } = _source;
  return { id, version, row, moved: moved === true };
}
