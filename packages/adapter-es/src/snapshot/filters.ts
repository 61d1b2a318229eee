import type { RowSelection, Shown } from '@kucun/core/adapter';

interface OwnersClause {
  bool: { filter: [{ terms: { run: string[] } }, { terms: { owner: string[] } }] };
}

interface AllClause {
  bool: { filter: { terms: { run: string[] } }; must_not: { terms: { owner: readonly string[] } } };
}

/** The alias's filter is also the only record of what is shown, so the two cannot disagree. */
export interface ShownFilter {
  bool: { should: [OwnersClause, AllClause] };
}

export const SALEABLE_ROWS: object = { term: { status: 'saleable' } };

/** Two clauses, however many owners there are: the servers limit clauses far sooner than terms. */
export function filterOf({ owners, all }: Shown): ShownFilter {
  const [run, owner] = [owners.map((shown) => shown.run), owners.map((shown) => shown.owner)];
  return {
    bool: {
      should: [
        { bool: { filter: [{ terms: { run } }, { terms: { owner } }] } },
        {
          bool: { filter: { terms: { run: all ? [all.run] : [] } }, must_not: { terms: { owner: all?.except ?? [] } } },
        },
      ],
    },
  };
}

export function shownBy({
  bool: {
    should: [some, all],
  },
}: ShownFilter): Shown {
  const [
    {
      terms: { run: runs },
    },
    {
      terms: { owner: owners },
    },
  ] = some.bool.filter;
  const [run] = all.bool.filter.terms.run;
  return {
    owners: owners.map((owner, index) => ({ owner, run: runs[index] as string })),
    all: run === undefined ? null : { run, except: all.bool.must_not.terms.owner },
  };
}

export function queryOf({ shown, values, saleable }: RowSelection): object {
  const filter = Object.entries(values).map(([field, some]): object => ({ terms: { [field]: some } }));
  if (shown) filter.push(filterOf(shown));
  if (saleable !== undefined) filter.push(saleable ? SALEABLE_ROWS : { bool: { must_not: SALEABLE_ROWS } });
  return { bool: { filter } };
}
