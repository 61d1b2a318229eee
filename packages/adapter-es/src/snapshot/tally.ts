import { type Tally, thousandths } from '@kucun/core/adapter';
import type { CallOptions, Cluster } from '../cluster/cluster.ts';

interface Sums {
  saleable: { doc_count: number };
  onHand: { value: number };
}

export interface TallyQuery {
  readonly query: object;
  readonly saleable: object;
  readonly onHandField: string;
}

export async function tallyOf(
  cluster: Cluster,
  index: string,
  { query, saleable, onHandField }: TallyQuery,
  options?: CallOptions,
): Promise<Tally> {
  const aggs = { saleable: { filter: saleable }, onHand: { sum: { field: onHandField } } };
  const { hits, aggregations } = await cluster.search<never, Sums>(
    index,
    { size: 0, track_total_hits: true, query, aggs },
    options,
  );
  const count = aggregations?.saleable.doc_count ?? 0;
  return {
    saleable: count,
    other: (hits.total?.value ?? 0) - count,
    onHandScaled: thousandths(aggregations?.onHand.value ?? 0),
  };
}
