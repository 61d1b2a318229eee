import type { Balance, LevelKey, LevelMovements, LocationMovements, MovementsQuery } from '@kucun/core';
import { download, fieldsOf, KEY_FIELDS } from '../download.ts';
import { type Content, html } from '../html.ts';
import type { Page, View, Visit } from '../visit.ts';
import {
  type Column,
  card,
  downloadLink,
  filters,
  input,
  levelLink,
  link,
  note,
  qualifiers,
  reportView,
  table,
  truncated,
} from '../widgets.ts';
import { signed } from '../wording.ts';

const LISTED_MAX = 300;

type Row = LocationMovements & Partial<LevelMovements>;

/** A column for each kind of entry that moved stock on hand. */
function statement(visit: Visit, all: readonly Row[]): Content {
  const { say, term } = visit;
  const rows = all.slice(0, LISTED_MAX);
  const kinds = new Set(
    rows.flatMap(({ totals }) => totals.filter(({ onHand }) => onHand !== 0).map(({ kind }) => kind)),
  );
  const moved = [...kinds].sort().map((kind): Column<Row> => {
    const sumOf = ({ totals }: Row): number =>
      totals.reduce((sum, total) => sum + (total.kind === kind ? total.onHand : 0), 0);
    return [term(kind), (row) => sumOf(row) !== 0 && signed(sumOf(row)), 'figure'];
  });
  const columns: (Column<Row> | false)[] = [
    rows[0]?.sku !== undefined && [term('sku'), (row) => levelLink(row as LevelMovements)],
    [
      term('location'),
      ({ location, owner, sku }) => [link(location, visit.here({ location })), !sku && qualifiers({ owner })],
    ],
    [say('On hand at opening', '期初实物'), ({ opening }) => opening.onHand, 'figure'],
    ...moved,
    [say('On hand at closing', '期末实物'), ({ closing }) => closing.onHand, 'figure'],
  ];
  return [
    table(visit, rows, columns),
    all.length > LISTED_MAX && truncated(visit, LISTED_MAX),
    html`<p class="pager">${downloadLink(visit)}</p>`,
  ];
}

function* linesOf(rows: readonly Row[]): Generator<Partial<LevelKey> & Balance & { kind: string; reason?: string }> {
  for (const { opening, totals, closing, ...key } of rows) {
    for (const line of [{ ...opening, kind: 'opening' }, ...totals, { ...closing, kind: 'closing' }])
      yield { ...key, ...line };
  }
}

async function view(visit: Visit): Promise<View | Response> {
  const { say, term, site } = visit;
  const { from, to, ...filter } = visit.params('from', 'to', 'location', 'sku');
  const fields = [
    input(term('from'), 'from', from ?? `${site.zone.today()}T00:00`, html`type="datetime-local" required`),
    input(say('Until (empty for now)', '到（留空为现在）'), 'to', to, html`type="datetime-local"`),
    input(term('location'), 'location', filter.location),
    input(term('sku'), 'sku', filter.sku),
  ];
  const form = filters(visit, fields, say('Add up', '汇总'));
  if (from === undefined) {
    const help = say(
      'Totals are by location. Name a location or a SKU to see its levels.',
      '默认按仓库汇总；填写仓库或 SKU 可查看明细。',
    );
    return { body: card('', [form, note(help)]) };
  }
  const query: MovementsQuery = { ...filter, from: visit.instant(from), to: to && visit.instant(to) };
  const { ledger } = site.parts;
  const addUp = (): Promise<Row[]> =>
    filter.location || filter.sku ? ledger.movements(query) : ledger.movements({ ...query, by: 'location' });
  const key = `movements ${JSON.stringify(query)}`;
  if (!visit.param('download'))
    return reportView(visit, form, await site.slowWork.report(key, addUp), (rows) => statement(visit, rows));
  const columns = fieldsOf([...KEY_FIELDS, 'kind', 'reason', 'onHand', 'reserved', 'incoming']);
  return download(visit, 'movements', linesOf(await site.slowWork.wait(key, addUp)), columns);
}

export const movements: Page = { title: ['Movements', '收发存'], view };
