import type { Write } from '@kucun/core/adapter';
import type { Cluster } from '../cluster/cluster.ts';
import { action, documentId, getDocuments } from './documents.ts';

const KEPT = '7d';
const PRUNE_EVERY_MS = 3_600_000;
const HORIZON_TRUSTED_MS = 5000;
/** Its version is the highest of any delete. The other ids begin with a dash. */
const HORIZON = 'horizon';

/**
 * An index forgets the version of a delete after a minute, or a restart, and would then take an older write. So each
 * delete also leaves its version here. Only writes below the highest of them need looking up.
 */
export class Tombstones {
  readonly #cluster: Cluster;
  readonly #index: string;
  #horizon = 0;
  #horizonAt: number = Number.NEGATIVE_INFINITY;
  #prunedAt: number = Number.NEGATIVE_INFINITY;

  constructor(cluster: Cluster, index: string) {
    this.#cluster = cluster;
    this.#index = index;
  }

  async create(): Promise<void> {
    const mappings = { dynamic: false, properties: { at: { type: 'date' } } };
    const settings = { number_of_shards: 1, auto_expand_replicas: '0-1', refresh_interval: '30s' };
    await this.#cluster.createIndex(this.#index, { mappings, settings });
  }

  /** They go in the same request as the deletes. */
  actions(writes: readonly Write[]): string[] {
    const deletes = writes.filter(({ row }) => row === null);
    if (deletes.length === 0) return [];
    const highest = deletes.reduce((max, { version }) => Math.max(max, version), 0);
    const body = { at: Date.now() };
    const stones = deletes.map(({ id, version }) => action(this.#index, documentId(`-${id}`), version, body));
    return [...stones, action(this.#index, HORIZON, highest, {})];
  }

  /** By id, the deletes that are newer than these writes. Unless `exact`, those of the last seconds may be missed. */
  async newerThan(writes: readonly Write[], exact: boolean): Promise<Map<string, Write>> {
    const upserts = writes.filter(({ row }) => row !== null);
    if (upserts.length > 0 && (exact || performance.now() - this.#horizonAt > HORIZON_TRUSTED_MS))
      await this.#readHorizon();
    const doubtful = upserts.filter(({ version }) => version < this.#horizon);
    const stones = await getDocuments(
      this.#cluster,
      this.#index,
      doubtful.map(({ id }) => `-${id}`),
    );
    const newer = new Map<string, Write>();
    for (const [at, { id, version }] of doubtful.entries()) {
      const stone = stones[at];
      if (stone?.found && stone._version > version) newer.set(id, { id, version: stone._version, row: null });
    }
    return newer;
  }

  async pruneIfDue(): Promise<void> {
    if (performance.now() - this.#prunedAt < PRUNE_EVERY_MS) return;
    this.#prunedAt = performance.now();
    const path = `/${this.#index}/_delete_by_query`;
    const body = { query: { range: { at: { lt: `now-${KEPT}` } } } };
    const { count } = await this.#cluster.request<{ count: number }>({
      method: 'POST',
      path: `/${this.#index}/_count`,
      body,
    });
    const query = { conflicts: 'proceed', wait_for_completion: false };
    if (count > 0) await this.#cluster.request({ method: 'POST', path, query, body });
  }

  async #readHorizon(): Promise<void> {
    const askedAt = performance.now();
    const [horizon] = await getDocuments(this.#cluster, this.#index, [HORIZON]);
    this.#horizon = Math.max(this.#horizon, horizon?.found ? horizon._version : 0);
    this.#horizonAt = askedAt;
  }
}
