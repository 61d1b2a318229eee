import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { type ConsoleHandler, createConsole } from '@kucun/console';
import { number, printTable } from '../harness/report.ts';
import type { Bench, Suite } from '../harness/suite.ts';
import { DATE, FAILURES, openChain } from './console/chain.ts';
import { locationOf, skuOf } from './snapshot/warehouse.ts';

const TARGET_MS = 200;
const LOOKS = 7;
const ORIGIN = 'http://127.0.0.1';

type Fields = Record<string, string>;

/** Asks as a browser would, and keeps the time of each answer. */
class Visitor {
  readonly timesMs: Map<string, number[]> = new Map();
  /** For work that takes several answers. */
  readonly totalsMs: Map<string, number> = new Map();
  readonly #handler: ConsoleHandler;

  constructor(handler: ConsoleHandler) {
    this.#handler = handler;
  }

  async ask(label: string, query: Fields | string, form?: Fields): Promise<string> {
    const post = form && { method: 'POST', headers: { origin: ORIGIN }, body: new URLSearchParams(form) };
    const startedAt = performance.now();
    const response = await this.#handler(new Request(`${ORIGIN}/?${new URLSearchParams(query)}`, post));
    const page = await response.text();
    this.timesMs.set(label, [...(this.timesMs.get(label) ?? []), performance.now() - startedAt]);
    assert.equal(response.status, form ? 303 : 200, `${label}: ${/id="failure".*/.exec(page)}`);
    return page;
  }

  /** Follows a search that goes on, and waits for a report, as the page's script does. */
  async look(label: string, query: Fields, expected: string): Promise<void> {
    const startedAt = performance.now();
    let page = await this.ask(label, query);
    let shown = '';
    for (;;) {
      shown += /<main.*<\/main>/s.exec(page)?.[0];
      const onward = /data-search-on="\d+" href="([^"]*)"/.exec(page)?.[1]?.replaceAll('&amp;', '&');
      if (!onward && !page.includes('role="status" data-working')) break;
      if (!onward) await sleep(1000);
      page = await this.ask(label, onward ?? query);
      this.totalsMs.set(label, performance.now() - startedAt);
    }
    assert(shown.includes(expected), `${label} does not show ${expected}.`);
  }
}

async function pages(bench: Bench): Promise<void> {
  const parts = await openChain(bench, Math.max(10, Math.round(1000 * bench.scale)));
  const visitor = new Visitor(createConsole({ ...parts, authorize: () => ({ name: 'bench', role: 'operator' }) }));
  const [location, sku] = [locationOf(0), skuOf(0)];
  const [report] = await parts.reconciler.reports({ limit: 1 });
  const deep = (await parts.sync.failures.list({ limit: FAILURES - 60 })).at(-1);
  const level = { page: 'level', location, sku };
  const looks: [label: string, query: Fields, expected: string][] = [
    ['Overview', {}, number(FAILURES)],
    ['Stock: first page', { page: 'stock' }, sku],
    ['Stock: one location', { page: 'stock', location: locationOf(7) }, sku],
    ['Stock: a SKU of every location', { page: 'stock', sku }, locationOf(1)],
    ['Stock: a SKU of the last location alone', { page: 'stock', sku: 'RARE' }, 'warehouse'],
    ['A level with 10,000 holds', level, 'order-9999'],
    ['A quiet level', { ...level, sku: skuOf(5) }, 'opening'],
    ['Reservations', { page: 'reservations', id: 'order-5' }, 'order-500'],
    ['A reservation', { page: 'reservation', id: 'order-5' }, sku],
    ['Transfers', { page: 'transfers' }, 'transfer-0'],
    ['Failures: first page', { page: 'failures' }, 'name="chosen"'],
    ['Failures: last pages', { page: 'failures', after: `${deep?.at} ${deep?.id} meituan` }, 'name="chosen"'],
    ['Failures: a filter that reads them all', { page: 'failures', itemId: skuOf(999) }, 'name="chosen"'],
    ['Accounts', { page: 'accounts' }, location],
    ["A shop's links", { page: 'links', platform: 'meituan', shop: location }, sku],
    ['Snapshots', { page: 'snapshots' }, DATE],
    ["A snapshot's rows", { page: 'snapshot', date: DATE }, sku],
    ["A snapshot's rows at one location", { page: 'snapshot', date: DATE, location: locationOf(7) }, sku],
    ['Snapshot settings', { page: 'snapshot-settings' }, 'Cron'],
    ['Reconciliation reports', { page: 'reconciliation' }, 'Repaired'],
    ['A report', { page: 'report', id: report?.id ?? '' }, sku],
    ['Replicators', { page: 'replicators' }, 'placedAt'],
    ['Reminders: all shops', { page: 'reminders' }, location],
    ['Reminders: one shop', { page: 'reminders', shop: location }, 'order to confirm'],
  ];
  for (let round = 0; round < LOOKS; round++) {
    for (const look of looks) await visitor.look(...look);
    await visitor.ask('Adjust', level, { do: 'adjust', id: `loss-${round}`, quantity: '-1', reason: 'broken' });
  }
  await visitor.look("A period's movements", { page: 'movements', from: '2020-01-01T00:00' }, location);
  await visitor.look(
    'Two snapshots compared at one location',
    { page: 'comparison', from: DATE, to: DATE, location },
    'No differences',
  );
  await visitor.ask('Retry all failures', { page: 'failures' }, { do: 'retry-all' });
  await sleep(3000);
  printAnswers(bench, visitor);
}

function printAnswers(bench: Bench, { timesMs, totalsMs }: Visitor): void {
  const rows = Array.from(timesMs, ([label, times]) => {
    const sorted = times.toSorted((left, right) => left - right);
    return { label, medianMs: sorted[sorted.length >> 1] as number, slowestMs: sorted.at(-1) as number };
  });
  printTable(
    ['Request', 'Median, ms', 'Slowest, ms', 'Until the result, if it took several requests, ms'],
    rows.map(({ label, medianMs, slowestMs }) => [
      label,
      number(medianMs),
      number(slowestMs),
      number(totalsMs.get(label) ?? Number.NaN),
    ]),
  );
  const { label, slowestMs } = rows.reduce((worst, row) => (row.slowestMs > worst.slowestMs ? row : worst));
  const detail = `${number(slowestMs)} ms: ${label}`;
  bench.record({ label: 'The slowest answer, beside 200 ms', measured: slowestMs / TARGET_MS, atMost: 1, detail });
}

const suite: Suite = {
  pages: {
    about: "Each of the console's pages, on 1,000,000 levels at 1,000 locations and 10,000 sync failures.",
    run: pages,
  },
};

export default suite;
