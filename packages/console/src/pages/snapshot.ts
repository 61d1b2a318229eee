import type { SnapshotChange } from '@kucun/core';
import { DAY_MS, take } from '@kucun/core/adapter';
import { download, fieldsOf, KEY_FIELDS } from '../download.ts';
import { type Content, html } from '../html.ts';
import { Objection, type Page, type View, type Visit } from '../visit.ts';
import {
  card,
  downloadLink,
  filters,
  hidden,
  input,
  levelLink,
  PAGE_SIZE,
  pager,
  quantityColumns,
  reportView,
  table,
  truncated,
} from '../widgets.ts';
import { signed } from '../wording.ts';
import { jobOf } from './snapshots.ts';

const CHANGES_MAX = 200;
const QUANTITIES = ['onHand', 'reserved', 'available', 'incoming'] as const;

function narrowing(visit: Visit): Content {
  return (['sku', 'location', 'owner'] as const).map((name) => input(visit.term(name), name, visit.param(name)));
}

async function rowsOfDay(visit: Visit): Promise<View | Response> {
  const { say, term } = visit;
  const query = { date: '', ...visit.params('date', 'sku', 'location', 'owner') };
  const job = jobOf(visit);
  const published = await job.list({ from: query.date, to: query.date });
  if (!published.some(({ owner }) => owner === null || owner === (query.owner ?? owner))) {
    throw new Objection(['No snapshot of that date is published.', '该日期没有已发布的快照。'], 404);
  }
  const columns = ['date', 'seller', ...KEY_FIELDS, ...QUANTITIES] as const;
  if (visit.param('download')) return download(visit, `snapshot-${query.date}`, job.rows(query), fieldsOf(columns));
  const { rows, next } = await job.page({ ...query, after: visit.param('after'), limit: PAGE_SIZE });
  const list = table(visit, rows, [
    [term('sku'), levelLink],
    [term('location'), ({ location }) => location],
    ...quantityColumns(visit),
  ]);
  const form = filters(visit, [hidden({ date: query.date }), narrowing(visit)]);
  return {
    title: say(`Snapshot of ${query.date}`, `${query.date} 快照`),
    body: card(say('Levels', '库存明细'), [form, list, pager(visit, next)], downloadLink(visit)),
  };
}

function changeList(visit: Visit, rows: readonly SnapshotChange[]): Content {
  const { say, term } = visit;
  return table(
    visit,
    rows,
    [
      [term('sku'), levelLink],
      [term('location'), ({ location }) => location],
      [say('On hand before', '之前实物'), ({ before }) => before?.onHand ?? '–', 'figure'],
      [say('On hand after', '之后实物'), ({ after }) => after?.onHand ?? '–', 'figure'],
      [term('onHand'), ({ change }) => signed(change.onHand), 'figure'],
      [term('reserved'), ({ change }) => signed(change.reserved), 'figure'],
      [term('incoming'), ({ change }) => signed(change.incoming), 'figure'],
    ],
    say('No differences.', '没有差异。'),
  );
}

async function compare(visit: Visit): Promise<View | Response> {
  const { say, term, site } = visit;
  const { from, to, ...filter } = visit.params('from', 'to', 'sku', 'location', 'owner');
  const dates = [
    input(term('from'), 'from', from ?? site.zone.date(Date.now() - DAY_MS), html`type="date" required`),
    input(term('to'), 'to', to ?? site.zone.today(), html`type="date" required`),
  ];
  const form = filters(visit, [dates, narrowing(visit)], say('Compare', '对比'));
  if (from === undefined || to === undefined) return { body: card('', form) };
  const changes = jobOf(visit).diff({ ...filter, from, to });
  if (visit.param('download')) {
    const sides = QUANTITIES.flatMap((name) => [
      [`${name}Before`, ({ before }: SnapshotChange) => before?.[name]],
      [`${name}After`, ({ after }: SnapshotChange) => after?.[name]],
    ]);
    return download(visit, 'changes', changes, { ...fieldsOf(KEY_FIELDS), ...Object.fromEntries(sides) });
  }
  const report = await site.slowWork.report(`comparison ${JSON.stringify([from, to, filter])}`, () =>
    take(changes, CHANGES_MAX),
  );
  return reportView(visit, form, report, ({ rows, hasMore }) => [
    changeList(visit, rows),
    hasMore && truncated(visit, CHANGES_MAX),
    html`<p class="pager">${downloadLink(visit)}</p>`,
  ]);
}

export const snapshot: Page = {
  title: ['Snapshot', '快照'],
  needs: 'snapshotJob',
  under: 'snapshots',
  view: rowsOfDay,
};
export const comparison: Page = {
  title: ['Compare snapshots', '快照对比'],
  needs: 'snapshotJob',
  under: 'snapshots',
  view: compare,
};
