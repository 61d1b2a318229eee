import type { Account, Link, SyncClient } from '@kucun/core';
import { TOKEN_WARNING_MS, take } from '@kucun/core/adapter';
import { download, fieldsOf } from '../download.ts';
import { type Content, type Html, html } from '../html.ts';
import { href, type Page, type View, type Visit } from '../visit.ts';
import {
  badge,
  card,
  code,
  downloadLink,
  filters,
  hidden,
  input,
  levelLink,
  link,
  PAGE_SIZE,
  pager,
  qualifiers,
  table,
  truncated,
} from '../widgets.ts';

const LINKS_MAX = 200;

type Token = Account['tokens'][number];

function expiry({ say, term, site }: Visit, { expiresAt, renewable }: Token): Content {
  if (expiresAt === undefined) return say('No expiry is known', '未知到期时间');
  const leftMs = expiresAt - Date.now();
  const ending =
    leftMs <= 0
      ? badge(term('expired'), 'bad')
      : leftMs < TOKEN_WARNING_MS && badge(say('Ends within a week', '一周内到期'), 'warn');
  return html`${site.zone.time(expiresAt)} ${renewable && leftMs > 0 ? badge(say('Renews itself', '自动续期'), 'good') : ending}`;
}

function soonest(tokens: readonly Token[]): Token | undefined {
  return tokens.toSorted(
    (left, right) => (left.expiresAt ?? Number.MAX_VALUE) - (right.expiresAt ?? Number.MAX_VALUE),
  )[0];
}

function accountList(visit: Visit, all: readonly Account[]): Html {
  const { say, term } = visit;
  const first = ({ tokens }: Account): Content => {
    const token = soonest(tokens);
    return token ? [expiry(visit, token), token.shop && html` ${badge(token.shop)}`] : '–';
  };
  return table(visit, all, [
    [term('account'), ({ name }) => link(name, href({ page: 'accounts', platform: name }))],
    [say('Platform', '平台'), ({ kind }) => kind],
    [say('App', '应用 ID'), ({ identity }) => code(identity)],
    [say('Tokens', '令牌数'), ({ tokens }) => tokens.length, 'figure'],
    [say('First to expire', '最早到期'), first],
  ]);
}

async function overview(visit: Visit): Promise<View> {
  const { say, term } = visit;
  const sync = visit.site.parts.sync as SyncClient;
  const filter = visit.params('platform', 'shop', 'location');
  const [all, shops] = await Promise.all([sync.accounts.list(), sync.shops(filter)]);
  const start = Number(visit.param('after')) || 0;
  const tokenOf = (platform: string, shop: string): Content => {
    const token = all.find(({ name }) => name === platform)?.tokens.find((token) => token.shop === shop);
    return token ? expiry(visit, token) : '–';
  };
  const form = filters(visit, [
    input(term('account'), 'platform', filter.platform),
    input(term('shop'), 'shop', filter.shop),
    input(term('location'), 'location', filter.location),
  ]);
  const list = table(visit, shops.slice(start, start + PAGE_SIZE), [
    [term('shop'), ({ platform, shop }) => link(shop, href({ page: 'links', platform, shop }))],
    [term('account'), ({ platform }) => platform],
    [
      say('Follows', '对应仓库'),
      ({ location, owner }) => [link(location, href({ page: 'stock', location, owner })), qualifiers({ owner })],
    ],
    [say('Its own token', '门店令牌'), ({ platform, shop }) => tokenOf(platform, shop)],
  ]);
  const next = shops.length > start + PAGE_SIZE ? String(start + PAGE_SIZE) : undefined;
  return {
    body: html`${card('', accountList(visit, all))}${card(say('Linked shops', '已关联门店'), [form, list, pager(visit, next)])}`,
  };
}

async function* startingWith(all: AsyncIterable<Link>, start: string): AsyncGenerator<Link> {
  for await (const one of all) if (one.sku.startsWith(start) || one.itemId.startsWith(start)) yield one;
}

async function shopLinks(visit: Visit): Promise<View | Response> {
  const { say, term, site } = visit;
  const shop = { platform: '', shop: '', ...visit.params('platform', 'shop') };
  const found = startingWith((site.parts.sync as SyncClient).links(shop), visit.param('item') ?? '');
  const columns = [
    'platform',
    'shop',
    'location',
    'sku',
    'itemId',
    'productId',
    'unitsPerPack',
    'share',
    'buffer',
    'known',
  ] as const;
  if (visit.param('download')) return download<Link>(visit, 'links', found, fieldsOf(columns));
  const { rows, hasMore } = await take(found, LINKS_MAX);
  const levels = await site.parts.ledger.levels(rows);
  const list = table(visit, rows, [
    [term('item'), ({ itemId }) => code(itemId)],
    [term('sku'), levelLink],
    [say('Units a pack', '每份数量'), ({ unitsPerPack }) => unitsPerPack, 'figure'],
    [say('Share', '分配比例'), ({ share }) => share, 'figure'],
    [say('Kept back', '保留数量'), ({ buffer }) => buffer, 'figure'],
    [term('sellable'), (row) => levels[rows.indexOf(row)]?.sellable, 'figure'],
    [say('On the platform', '平台库存'), ({ known }) => known ?? '–', 'figure'],
  ]);
  const form = filters(visit, [
    hidden(shop),
    input(say('Item or SKU, or its start', '商品编码、SKU 或其开头'), 'item', visit.param('item')),
  ]);
  return {
    title: `${shop.shop} · ${shop.platform}`,
    body: card(say('Links', '商品关联'), [form, list, hasMore && truncated(visit, LINKS_MAX)], downloadLink(visit)),
  };
}

export const accounts: Page = { title: ['Accounts', '平台账号'], needs: 'sync', view: overview };
export const links: Page = { title: ['Links', '商品关联'], needs: 'sync', under: 'accounts', view: shopLinks };
