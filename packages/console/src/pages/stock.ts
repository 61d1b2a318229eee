import { searchLevels } from '@kucun/core/adapter';
import { type Content, html } from '../html.ts';
import { href, type Page, type View, type Visit } from '../visit.ts';
import { card, filters, input, levelLink, link, PAGE_SIZE, pager, quantityColumns, table } from '../widgets.ts';

const BUDGET_MS = 80;

function hint(visit: Visit): Content {
  const { say } = visit;
  const [sku, location] = [visit.param('sku'), visit.param('location')];
  const tidy = sku?.trim().toUpperCase();
  const none = say(
    'No level matches. Codes are exact: case and spaces count.',
    '没有匹配的库存。编码区分大小写和空格。',
  );
  const other =
    tidy && tidy !== sku && link(say(`Try ${tidy}`, `试试 ${tidy}`), visit.here({ sku: tidy, after: undefined }));
  const level = href({ page: 'level', ...visit.params('sku', 'location', 'owner') });
  return html`${none} ${other} ${sku && location && link(say('Open it as a new level or a kit', '作为新库存或套装打开'), level)}`;
}

async function view(visit: Visit): Promise<View> {
  const { say, term, site } = visit;
  const { ledger } = site.parts;
  const query = visit.params('sku', 'location', 'owner', 'after');
  const { rows, next } = await searchLevels(ledger.store, { ...query, limit: PAGE_SIZE, budgetMs: BUDGET_MS });
  const isCutShort = next !== undefined && rows.length < PAGE_SIZE;
  const found = table(
    visit,
    await ledger.levels(rows),
    [
      [term('sku'), levelLink],
      [term('location'), ({ location, owner }) => link(location, href({ page: 'stock', location, owner }))],
      ...quantityColumns(visit),
      [say('Last change', '最近变动'), ({ updatedAt }) => site.zone.time(updatedAt), 'figure'],
    ],
    isCutShort ? say('Searching…', '查询中…') : hint(visit),
  );
  const onward = html`<p class="pager">
    <a data-search-on="${PAGE_SIZE}" href="${visit.here({ after: next })}">${say('Search more locations', '继续查询其他仓库')}</a>
  </p>`;
  const fields = [
    input(say('SKU, or its start', 'SKU 或其开头'), 'sku', query.sku),
    input(term('location'), 'location', query.location),
    input(term('owner'), 'owner', query.owner),
  ];
  const results = html`<div id="results" class="stack">${found}${isCutShort ? onward : pager(visit, next)}</div>`;
  return { body: card('', [filters(visit, fields), results]) };
}

export const stock: Page = { title: ['Stock', '库存'], view };
