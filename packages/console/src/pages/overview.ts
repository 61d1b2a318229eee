import type { SyncStatus } from '@kucun/core';
import { chart, type Point, type Series } from '../chart.ts';
import { type Html, html } from '../html.ts';
import type { Sample } from '../pulse.ts';
import { href, type Page, type View, type Visit } from '../visit.ts';
import { card, link, table } from '../widgets.ts';
import { duration, number } from '../wording.ts';
import { attention } from './attention.ts';

const ACCOUNTS_MAX = 20;
const LINES_MAX = 6;

function throughput(samples: readonly Sample[]): Point[] {
  const counted = samples.filter(({ entries }) => entries !== undefined);
  return counted.slice(1).map(({ at, entries = 0 }, index): Point => {
    const before = counted[index] as Sample;
    return [at, Math.round((10_000 * Math.max(0, entries - (before.entries ?? 0))) / (at - before.at)) / 10];
  });
}

/** With more than there are colours, those that lag most. */
function lags(samples: readonly Sample[]): Series[] {
  const latest = [...(samples.at(-1)?.lagsMs ?? [])];
  const shown =
    latest.length > LINES_MAX ? latest.sort((left, right) => right[1] - left[1]).slice(0, LINES_MAX) : latest;
  return shown.map(([name]) => ({
    name,
    points: samples
      .filter(({ lagsMs }) => lagsMs.has(name))
      .map(({ at, lagsMs }): Point => [at, Math.round((lagsMs.get(name) ?? 0) / 10) / 100]),
  }));
}

function platformsCard(visit: Visit, { platforms }: SyncStatus): Html {
  const { say, term } = visit;
  const rows = platforms.toSorted((left, right) => right.failures - left.failures).slice(0, ACCOUNTS_MAX);
  const list = table(visit, rows, [
    [term('account'), ({ platform }) => link(platform, href({ page: 'accounts', platform }))],
    [say('Waiting to be sent', '待推送'), ({ pending }) => pending, 'figure'],
    [term('lag'), ({ lagMs }) => say(...duration(lagMs)), 'figure'],
    [say('Orders to handle', '待处理订单'), ({ pendingOrders }) => pendingOrders, 'figure'],
    [
      say('Failures', '失败'),
      ({ platform, failures }) => failures && link(number(failures), href({ page: 'failures', platform })),
      'figure',
    ],
  ]);
  return card(say('Platforms', '平台'), list);
}

async function view(visit: Visit): Promise<View> {
  const { say, site } = visit;
  const vitals = await site.pulse.take();
  const { samples } = site.pulse;
  const chartCard = (title: string, series: Series[]): Html => card(title, chart(visit, title, series));
  const charts = [
    chartCard(say('Throughput', '吞吐量'), [
      { name: say('Ledger entries a second', '每秒流水条数'), points: throughput(samples) },
    ]),
    Boolean(site.parts.sync || site.parts.replicators?.length) &&
      chartCard(say('Lag, in seconds', '延迟（秒）'), lags(samples)),
  ];
  const body = html`${attention(visit, vitals)}<div class="columns">${charts}</div>${vitals.sync && platformsCard(visit, vitals.sync)}`;
  return { body, refreshMs: site.refreshMs };
}

export const overview: Page = { title: ['Overview', '概览'], view };
