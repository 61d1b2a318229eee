import type { Reminders, ShopStatus } from '@kucun/core';
import { html } from '../html.ts';
import { href, type Page, type View, type Visit } from '../visit.ts';
import { badge, card, filters, input, link, note, table, truncated } from '../widgets.ts';
import { duration, number } from '../wording.ts';

const REFRESH_MS = 2000;
const LISTED_MAX = 200;

function waited({ say }: Visit, { oldestAt }: ShopStatus): string {
  return say(...duration(Date.now() - (oldestAt ?? Date.now())));
}

function bell(visit: Visit, status: ShopStatus): View {
  const { say, term } = visit;
  const { shop, count, newestAt, overdue } = status;
  const tone = count === 0 ? 'good' : overdue ? 'bad' : 'warn';
  const oldest = html`<p>${say('The oldest has waited', '最早一单已等待')} ${waited(visit, status)} ${overdue && badge(term('overdue'), 'bad')}</p>`;
  const body = html`
    <p id="sound" hidden><button class="primary">${say('Sound is off. Turn it on', '声音未开启，点击开启')}</button></p>
    <div class="banner bell ${tone}" data-waiting="${count}" data-latest="${newestAt}">
      <strong>${number(count)}</strong>
      <p>${say(count === 1 ? 'order to confirm' : 'orders to confirm', '个订单待确认')}</p>${count > 0 && oldest}
    </div>
    ${note(say('Keep this page open. It chimes until every order is confirmed.', '请保持此页面打开，订单全部确认前会持续响铃。'))}`;
  return { title: shop, body, refreshMs: Math.min(REFRESH_MS, visit.site.refreshMs) };
}

async function view(visit: Visit): Promise<View> {
  const { say, term, visitor } = visit;
  const source = visit.site.parts.reminders as Reminders;
  const shop = visitor?.role === 'shop' ? visitor.shop : visit.param('shop');
  if (shop !== undefined) return bell(visit, await source.poll(shop));
  const shops = await source.shops();
  const list = table(
    visit,
    shops.slice(0, LISTED_MAX),
    [
      [term('shop'), ({ shop }) => link(shop, href({ page: 'reminders', shop }))],
      [say('To confirm', '待确认'), ({ count }) => count, 'figure'],
      [
        say('Longest wait', '最长等待'),
        (row) => html`${row.overdue && badge(term('overdue'), 'bad')} ${waited(visit, row)}`,
        'figure',
      ],
    ],
    say('Every order is confirmed.', '所有订单均已确认。'),
  );
  const form = filters(
    visit,
    input(term('shop'), 'shop', '', html`required`),
    say('Open its reminder page', '打开门店提醒页'),
  );
  return {
    body: card('', [form, list, shops.length > LISTED_MAX && truncated(visit, LISTED_MAX)]),
    refreshMs: visit.site.refreshMs,
  };
}

export const reminders: Page = { title: ['Reminders', '来单提醒'], needs: 'reminders', view };
