import type { Transfer } from '@kucun/core';
import { take } from '@kucun/core/adapter';
import { type Html, html } from '../html.ts';
import { href, Objection, type Page, type View, type Visit } from '../visit.ts';
import {
  badge,
  card,
  code,
  facts,
  filters,
  input,
  levelLink,
  link,
  qualifiers,
  reportView,
  select,
  table,
  truncated,
} from '../widgets.ts';

const LISTED_MAX = 200;

function stateOf({ term }: Visit, { state, expectedAt }: Transfer): Html {
  const isOverdue = (state === 'prepared' || state === 'shipped') && expectedAt < Date.now();
  return html`${badge(term(state), state === 'received' ? 'good' : 'plain')} ${isOverdue && badge(term('overdue'), 'bad')}`;
}

async function list(visit: Visit): Promise<View> {
  const { say, term, site } = visit;
  const filter = { ...visit.params('from', 'to'), overdue: visit.param('overdue') ? true : undefined };
  const report = await site.slowWork.report(`transfers ${JSON.stringify(filter)}`, () =>
    take(site.parts.ledger.transfers.list(filter), LISTED_MAX),
  );
  const form = filters(visit, [
    input(term('from'), 'from', filter.from),
    input(term('to'), 'to', filter.to),
    select(term('state'), 'overdue', visit.param('overdue'), [
      ['', say('Open', '未完成')],
      ['yes', term('overdue')],
    ]),
  ]);
  return reportView(visit, form, report, ({ rows, hasMore }) => [
    table(visit, rows, [
      [
        say('Transfer', '调拨单'),
        ({ id, from, owner }) => [link(code(id), href({ page: 'transfer', id, from, owner })), qualifiers({ owner })],
      ],
      [term('from'), ({ from }) => from],
      [term('to'), ({ to }) => to],
      [term('state'), (row) => stateOf(visit, row)],
      [say('Lines', '商品行数'), ({ lines }) => lines.length, 'figure'],
      [say('Made', '创建时间'), ({ createdAt }) => site.zone.time(createdAt), 'figure'],
      [say('Expected', '预计到达'), ({ expectedAt }) => site.zone.time(expectedAt), 'figure'],
    ]),
    hasMore && truncated(visit, rows.length),
  ]);
}

async function one(visit: Visit): Promise<View> {
  const { say, term, site } = visit;
  const found = await site.parts.ledger.transfers.get({ id: '', from: '', ...visit.params('id', 'from', 'owner') });
  if (!found) throw new Objection(['There is no such transfer.', '该调拨单不存在。'], 404);
  const heading = facts([
    [term('state'), stateOf(visit, found)],
    [term('from'), found.from],
    [term('to'), found.to ?? '–'],
    [say('Expected', '预计到达'), site.zone.time(found.expectedAt)],
    found.reason !== undefined && [term('reason'), found.reason],
  ]);
  const lines = table(visit, found.lines, [
    [term('sku'), (line) => levelLink({ ...line, location: found.from, owner: found.owner })],
    [term('prepared'), ({ prepared }) => prepared, 'figure'],
    [term('shipped'), ({ shipped }) => shipped, 'figure'],
    [term('incoming'), ({ incoming }) => incoming, 'figure'],
    [term('received'), ({ received }) => received, 'figure'],
    [say('Written off', '已核销'), ({ writtenOff }) => writtenOff, 'figure'],
  ]);
  return { title: found.id, body: card('', [heading, lines]) };
}

export const transfers: Page = { title: ['Transfers', '调拨'], view: list };
export const transfer: Page = { title: ['Transfer', '调拨单'], under: 'transfers', view: one };
