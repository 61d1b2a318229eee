import type { Drift, Reconciler, ReconciliationReport } from '@kucun/core';
import { type Content, type Html, html } from '../html.ts';
import { href, Objection, type Page, type View, type Visit } from '../visit.ts';
import { actionForm, badge, card, cause, code, levelLink, link, table, truncated } from '../widgets.ts';
import { duration, type Phrase } from '../wording.ts';

const LISTED_MAX = 50;

function reportsOf(visit: Visit): Promise<ReconciliationReport[]> {
  return (visit.site.parts.reconciler as Reconciler).reports({ limit: LISTED_MAX });
}

function outcomeOf({ say }: Visit, { ok, drifted, repaired, copies, dryRun }: ReconciliationReport): Html {
  const isMended = repaired === drifted && copies.every(({ error }) => error === undefined);
  const flawed = isMended ? badge(say('Repaired', '已修复'), 'warn') : badge(say('Needs a look', '需处理'), 'bad');
  return html`${ok ? badge(say('All equal', '全部一致'), 'good') : flawed} ${dryRun && badge(say('Compared only', '仅对比'))}`;
}

async function list(visit: Visit): Promise<View> {
  const { say, term, site } = visit;
  const isRunning = site.slowWork.isRunning('reconciliation');
  const reports = table(visit, await reportsOf(visit), [
    [term('time'), ({ id, startedAt }) => link(site.zone.time(startedAt), href({ page: 'report', id })), 'tight'],
    [say('Outcome', '结果'), (row) => outcomeOf(visit, row)],
    [say('Levels', '库存条数'), ({ checked }) => checked, 'figure'],
    [say('Differences', '差异'), ({ drifted }) => drifted, 'figure'],
    [say('Repaired', '已修复'), ({ repaired }) => repaired, 'figure'],
    [say('Took', '耗时'), ({ startedAt, finishedAt }) => say(...duration(finishedAt - startedAt)), 'figure'],
  ]);
  const buttons = html`<div class="fields">
    ${actionForm(visit, 'compare', say('Compare only', '仅对比'))}${actionForm(visit, 'repair', say('Compare and repair', '对比并修复'))}
  </div>`;
  return {
    body: card(say('Reports', '对账报告'), reports, isRunning ? badge(term('running'), 'warn') : buttons),
    refreshMs: isRunning ? 1000 : undefined,
  };
}

function subjectOf({ subject }: Drift): Content {
  const { sku, location, owner, grade, type, status, ...rest } = subject;
  const isLevel = sku !== undefined && location !== undefined;
  const others = Object.entries(isLevel ? rest : subject).map(
    ([name, value]) => html` <span class="note">${name}</span> ${code(value)}`,
  );
  return [isLevel && html`${levelLink({ sku, location, owner, grade, type, status })} ${location}`, others];
}

async function one(visit: Visit): Promise<View> {
  const { say, term, site } = visit;
  const found = (await reportsOf(visit)).find(({ id }) => id === visit.param('id'));
  if (!found) throw new Objection(['That report is no longer among the latest.', '该报告已不在最近的记录中。'], 404);
  const copies = table(visit, found.copies, [
    [
      say('Copy', '副本'),
      ({ name, error }) => html`${name} ${error !== undefined && badge(term('failed'), 'bad')} ${cause(error)}`,
    ],
    [say('Checked', '已核对'), ({ checked }) => checked, 'figure'],
    [say('Differences', '差异'), ({ drifted }) => drifted, 'figure'],
    [say('Repaired', '已修复'), ({ repaired }) => repaired, 'figure'],
  ]);
  const drift = table(visit, found.drift, [
    [say('Copy', '副本'), ({ copy }) => copy],
    [say('Where', '对象'), subjectOf],
    [say('Should be', '应为'), ({ expected }) => code(JSON.stringify(expected))],
    [say('Was', '实际'), ({ actual }) => code(JSON.stringify(actual))],
    [
      term('state'),
      ({ repaired }) =>
        repaired ? badge(say('Repaired', '已修复'), 'good') : badge(say('Not repaired', '未修复'), 'bad'),
    ],
  ]);
  const differences =
    found.drifted > 0 &&
    card(say('Differences', '差异'), [
      drift,
      found.drifted > found.drift.length && truncated(visit, found.drift.length),
    ]);
  return {
    body: html`${card(site.zone.time(found.startedAt), copies, html`<p>${outcomeOf(visit, found)}</p>`)}${differences}`,
  };
}

async function run({ site }: Visit, dryRun: boolean): Promise<Phrase> {
  const report = await site.slowWork.begin(`reconciliation ${dryRun}`, () =>
    (site.parts.reconciler as Reconciler).run({ dryRun }),
  );
  return report ? ['The report is ready.', '对账已完成。'] : ['The reconciliation has begun.', '对账已开始。'];
}

export const reconciliation: Page = {
  title: ['Reconciliation', '对账'],
  needs: 'reconciler',
  view: list,
  actions: { compare: (visit) => run(visit, true), repair: (visit) => run(visit, false) },
};
export const report: Page = {
  title: ['Reconciliation report', '对账报告'],
  needs: 'reconciler',
  under: 'reconciliation',
  view: one,
};
