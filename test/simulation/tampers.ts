import type { Decision, Operation, RecordStore, View } from '@kucun/core/adapter';
import type { Tamper } from './world.ts';

function deciding(decide: <Result>(operation: Operation<Result>, view: View) => Decision<Result>): Tamper {
  return (record) => ({
    ...record,
    apply: (operation) => {
      const { location, levels, records, additive } = operation;
      return record.apply({ location, levels, records, additive, decide: (view) => decide(operation, view) });
    },
  });
}

function altered(view: View, changes: Partial<View>): View {
  return { now: view.now, level: (key) => view.level(key), record: (key) => view.record(key), ...changes };
}

/** Records that each break one promise, to show that the checker sees it. */
export const TAMPERS: Readonly<Record<string, Tamper>> = {
  'sells-one-more': deciding((operation, view) =>
    operation.decide(altered(view, { level: (key) => ({ ...view.level(key), allowance: 1000 }) })),
  ),
  'forgets-refunds': deciding((operation, view) => {
    const decision = operation.decide(view);
    return decision.posting?.kind === 'refund' ? { result: decision.result } : decision;
  }),
  'forgets-ids': deciding((operation, view) =>
    operation.decide(altered(view, { record: (key) => (key.startsWith('receive|') ? undefined : view.record(key)) })),
  ),
  'journals-no-losses': deciding((operation, view) => {
    const { posting, ...decision } = operation.decide(view);
    const changes = posting?.changes.map((change) => ({ ...change, onHand: Math.max(0, change.onHand) })) ?? [];
    return { ...decision, posting: posting?.kind === 'adjust' ? { ...posting, changes } : posting };
  }),
  'skips-entries': (record): RecordStore => ({
    ...record,
    journal: {
      ...record.journal,
      async read(after, limit) {
        const page = await record.journal.read(after, limit);
        return { ...page, postings: page.postings.filter(({ posting }) => posting.kind !== 'expire') };
      },
    },
  }),
  'leaves-a-timer': (record): RecordStore => ({
    ...record,
    attach(observer) {
      setInterval(() => {}, 1000);
      return record.attach(observer);
    },
  }),
};
