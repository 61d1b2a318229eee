import type { Problem, ProblemKind } from '@kucun/core';
import { healthOf, type Vitals } from '@kucun/core/adapter';
import { type Html, html } from '../html.ts';
import { href, type Visit } from '../visit.ts';
import { badge, card, cause, link, PAGE_SIZE, truncated } from '../widgets.ts';
import { duration, number, type Phrase } from '../wording.ts';

interface Kind {
  isUrgent: boolean;
  page?: string;
  title: Phrase;
  /** Default: the amount, if there is one. */
  detail?: 'message' | 'lag' | 'time';
}

const KINDS: Record<ProblemKind, Kind> = {
  unreachable: { isUrgent: true, title: ['A part does not answer', '组件无响应'], detail: 'message' },
  'record-wrong': {
    isUrgent: true,
    page: 'reconciliation',
    title: ['Levels differ from their journal', '库存与流水不符'],
  },
  'sync-stopped': {
    isUrgent: true,
    page: 'accounts',
    title: ['No process is sending to the platforms', '没有进程在向平台推送'],
  },
  'sync-lag': { isUrgent: true, page: 'accounts', title: ['A platform is behind', '平台同步延迟'], detail: 'lag' },
  'sync-failures': { isUrgent: true, page: 'failures', title: ['Changes were not delivered', '变更未送达平台'] },
  'orders-overdue': {
    isUrgent: true,
    page: 'reminders',
    title: ['Shops have left orders unconfirmed', '门店超时未确认订单'],
  },
  'replica-stopped': {
    isUrgent: true,
    page: 'replicators',
    title: ['A replicator is paused or not running', '复制器已暂停或未运行'],
  },
  'replica-lag': { isUrgent: true, page: 'replicators', title: ['A replica is behind', '复制延迟'], detail: 'lag' },
  'snapshot-failed': { isUrgent: true, page: 'snapshots', title: ['A snapshot failed', '快照失败'] },
  'token-expiring': {
    isUrgent: false,
    page: 'accounts',
    title: ['A token needs replacing', '令牌需要更换'],
    detail: 'time',
  },
  'rows-parked': {
    isUrgent: false,
    page: 'replicators',
    title: ['Rows were rejected by an index', '有数据行被索引拒绝'],
  },
  'transfers-overdue': { isUrgent: false, page: 'transfers', title: ['Transfers are overdue', '调拨逾期'] },
  'copy-wrong': {
    isUrgent: false,
    page: 'reconciliation',
    title: ['A copy differs from the ledger', '副本与账本不符'],
  },
  'copy-unchecked': {
    isUrgent: false,
    page: 'reconciliation',
    title: ['A copy could not be checked', '副本无法核对'],
    detail: 'message',
  },
};

function line({ say, site }: Visit, { kind, part, subject, amount, message }: Problem): Html {
  const { isUrgent, page, title, detail } = KINDS[kind];
  const figure = (value: number): string =>
    detail === 'lag' ? say(...duration(value)) : detail === 'time' ? site.zone.time(value) : number(value);
  const narrowing = {
    platform: part === 'sync' ? subject : undefined,
    overdue: part === 'transfers' ? 'yes' : undefined,
  };
  return html`<li>
    ${isUrgent ? badge(say('Now', '紧急'), 'bad') : badge(say('Soon', '注意'), 'warn')}
    <p>${page ? link(say(...title), href({ page, ...narrowing })) : html`${say(...title)} ${badge(part)}`}
      <span class="note">${subject} ${detail === 'message' && cause(message)}</span></p>
    <b>${amount !== undefined && figure(amount)}</b>
  </li>`;
}

/** The health check's problems, the urgent first, each leading to where it is mended. */
export function attention(visit: Visit, vitals: Vitals): Html {
  const { say } = visit;
  const { problems } = healthOf(vitals);
  if (problems.length === 0) return html`<p class="banner good">${say('Nothing needs attention.', '一切正常。')}</p>`;
  const order = Object.keys(KINDS);
  const sorted = problems.toSorted((left, right) => order.indexOf(left.kind) - order.indexOf(right.kind));
  const list = html`<ul class="problems">${sorted.slice(0, PAGE_SIZE).map((problem) => line(visit, problem))}</ul>`;
  return card(say('Needs attention', '待处理事项'), [list, problems.length > PAGE_SIZE && truncated(visit, PAGE_SIZE)]);
}
