import type { Decision, Operation, View } from '@kucun/core/adapter';
import type { Violation } from './checker/evidence.ts';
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

const sellsOneMore = deciding((operation, view) =>
  operation.decide(altered(view, { level: (key) => ({ ...view.level(key), allowance: 1000 }) })),
);

const forgetsRefunds = deciding((operation, view) => {
  const decision = operation.decide(view);
  return decision.posting?.kind === 'refund' ? { result: decision.result } : decision;
});

const forgetsIds = deciding((operation, view) =>
  operation.decide(altered(view, { record: (key) => (key.startsWith('receive|') ? undefined : view.record(key)) })),
);

const journalsNoSales = deciding((operation, view) => {
  const { posting, ...decision } = operation.decide(view);
  const changes = posting?.changes.map((change) => ({ ...change, onHand: Math.max(0, change.onHand) })) ?? [];
  return { ...decision, posting: posting && { ...posting, changes } };
});

const hidesHolds: Tamper = (record) => ({
  ...record,
  journal: {
    ...record.journal,
    async read(after, limit) {
      const page = await record.journal.read(after, limit);
      return { ...page, postings: page.postings.filter(({ posting }) => posting.kind !== 'reserve') };
    },
  },
});

const leavesATimer: Tamper = (record) => ({
  ...record,
  attach(observer) {
    setInterval(() => {}, 1000);
    return record.attach(observer);
  },
});

/** Records that each break one promise, to show that the checker sees it. */
export const TAMPERS: Readonly<Record<string, { breaks: Violation['promise']; tamper: Tamper }>> = {
  'sells-one-more': { breaks: 'No oversell', tamper: sellsOneMore },
  'forgets-refunds': { breaks: 'Nothing lost', tamper: forgetsRefunds },
  'forgets-ids': { breaks: 'Once', tamper: forgetsIds },
  'journals-no-sales': { breaks: 'Explained', tamper: journalsNoSales },
  'hides-holds-from-readers': { breaks: 'Copies converge', tamper: hidesHolds },
  'leaves-a-timer': { breaks: 'A good guest', tamper: leavesATimer },
};
