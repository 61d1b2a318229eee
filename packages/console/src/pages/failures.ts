import type { FailureFilter, FailureQuery, StuckOrder, SyncClient, SyncFailure, SyncOperation } from '@kucun/core';
import { take } from '@kucun/core/adapter';
import { type Content, type Html, html } from '../html.ts';
import { href, type Page, type View, type Visit } from '../visit.ts';
import {
  badge,
  card,
  cause,
  chooser,
  code,
  filters,
  input,
  link,
  PAGE_SIZE,
  pager,
  select,
  table,
  truncated,
} from '../widgets.ts';
import { number, type Phrase } from '../wording.ts';

const OPERATIONS: readonly SyncOperation[] = ['stock', 'price', 'listing', 'create', 'update'];

function syncOf(visit: Visit): SyncClient {
  return visit.site.parts.sync as SyncClient;
}

function filterOf(visit: Visit): FailureFilter {
  return visit.params('platform', 'shop', 'itemId', 'operation') as FailureFilter;
}

function afterOf(visit: Visit): FailureQuery['after'] {
  const [, at, id = '', platform = ''] = /^(\d+) (\S+) (.+)$/s.exec(visit.param('after') ?? '') ?? [];
  return at ? { at: Number(at), id, platform } : undefined;
}

function logOf({ say, site }: Visit, { cause: last, log, value, firstAt }: SyncFailure): Html {
  const tries = log.map(
    ({ at, code, message }) => html`<li>${site.zone.time(at)} ${badge(code)} ${cause(message)}</li>`,
  );
  return html`<details>
    <summary>${badge(last.code, 'bad')} ${cause(last.message)}</summary>
    <p class="note">${say('Failing since', '首次失败')} ${site.zone.time(firstAt)} · ${say('Value', '推送值')} ${code(JSON.stringify(value))}</p>
    <ol>${tries}</ol>
  </details>`;
}

function failureList(visit: Visit, rows: readonly SyncFailure[]): Content {
  const { say, term, site } = visit;
  const list = table(
    visit,
    rows,
    [
      chooser(
        visit,
        ({ id }) => id,
        ({ itemId, shop, platform }) => `${platform} ${shop} ${itemId}`,
      ),
      [
        term('item'),
        ({ itemId, sku }) => (sku === undefined ? code(itemId) : link(code(itemId), href({ page: 'stock', sku }))),
      ],
      [term('account'), ({ platform }) => platform],
      [term('shop'), ({ shop }) => shop],
      [term('operation'), ({ operation }) => term(operation)],
      [say('Cause and log', '原因与日志'), (row) => logOf(visit, row)],
      [say('Last try', '最近尝试'), ({ at }) => site.zone.time(at), 'tight'],
      [
        say('Next try', '下次重试'),
        ({ retryAt }) => (retryAt ? site.zone.time(retryAt) : say('By hand', '需手动')),
        'tight',
      ],
    ],
    say('No failures.', '没有失败记录。'),
  );
  if (!visit.canWrite || rows.length === 0) return list;
  const question = say('These changes will not be sent. Dismiss them?', '这些变更将不再推送。确定忽略？');
  return html`<form class="stack" method="post">
    <div class="fields">
      <button name="do" value="retry">${say('Retry chosen', '重试所选')}</button>
      <button name="do" value="retry-all">${say('Retry all that match', '重试全部匹配项')}</button>
      <button name="do" value="dismiss" data-confirm="${question}">${say('Dismiss chosen', '忽略所选')}</button>
    </div>${list}
  </form>`;
}

function stuckOrders(visit: Visit, rows: readonly StuckOrder[]): Html {
  const { say, term, site } = visit;
  return table(visit, rows, [
    [say('Order', '订单'), ({ orderId, kind }) => html`${code(orderId)} ${badge(kind)}`],
    [term('account'), ({ platform }) => platform],
    [term('cause'), ({ error }) => cause(error)],
    [say('Tries', '尝试次数'), ({ tries }) => tries, 'figure'],
    [say('Received', '接收时间'), ({ receivedAt }) => site.zone.time(receivedAt), 'tight'],
    [say('Next try', '下次重试'), ({ retryAt }) => site.zone.time(retryAt), 'tight'],
  ]);
}

async function view(visit: Visit): Promise<View> {
  const { say, term } = visit;
  const [sync, filter] = [syncOf(visit), filterOf(visit)];
  const [found, total, accounts, stuck] = await Promise.all([
    sync.failures.list({ ...filter, after: afterOf(visit), limit: PAGE_SIZE + 1 }),
    sync.failures.count(),
    sync.accounts.list(),
    take(sync.stuckOrders(), PAGE_SIZE),
  ]);
  const any: [string, string] = ['', term('all')];
  const form = filters(visit, [
    select(term('account'), 'platform', filter.platform, [
      any,
      ...accounts.map(({ name }): [string, string] => [name, name]),
    ]),
    input(term('shop'), 'shop', filter.shop),
    input(term('item'), 'itemId', filter.itemId),
    select(term('operation'), 'operation', filter.operation, [
      any,
      ...OPERATIONS.map((name): [string, string] => [name, term(name)]),
    ]),
  ]);
  const last = found.length > PAGE_SIZE ? found[PAGE_SIZE - 1] : undefined;
  const list = [
    form,
    failureList(visit, found.slice(0, PAGE_SIZE)),
    pager(visit, last && `${last.at} ${last.id} ${last.platform}`),
  ];
  const orders =
    stuck.rows.length > 0 &&
    card(say('Orders that keep failing', '持续失败的订单'), [
      stuckOrders(visit, stuck.rows),
      stuck.hasMore && truncated(visit, PAGE_SIZE),
    ]);
  return { body: html`${orders}${card(say(`Not delivered: ${number(total)}`, `未送达：${number(total)}`), list)}` };
}

function queued(count: number): Phrase {
  return [
    `${number(count)} queued again. Each leaves this list once it is delivered.`,
    `已重新排队 ${number(count)} 项，送达后将从列表中消失。`,
  ];
}

async function retry(visit: Visit): Promise<Phrase> {
  return queued(await syncOf(visit).failures.retry({ ids: visit.chosen() }));
}

async function retryAll(visit: Visit): Promise<Phrase> {
  const filter = filterOf(visit);
  const count = await visit.site.slowWork.begin(`retry ${JSON.stringify(filter)}`, () =>
    syncOf(visit).failures.retry(filter),
  );
  return count === undefined ? ['All that match are being queued again.', '正在将全部匹配项重新排队。'] : queued(count);
}

async function dismiss(visit: Visit): Promise<Phrase> {
  const count = await syncOf(visit).failures.dismiss({ ids: visit.chosen() });
  return [`${count} dismissed.`, `已忽略 ${count} 项。`];
}

export const failures: Page = {
  title: ['Sync failures', '同步失败'],
  needs: 'sync',
  view,
  actions: { retry, 'retry-all': retryAll, dismiss },
};
