import type { SnapshotJob, SnapshotTask } from '@kucun/core';
import { DAY_MS, take } from '@kucun/core/adapter';
import { type Content, html } from '../html.ts';
import { href, Objection, type Page, type View, type Visit } from '../visit.ts';
import { actionForm, badge, card, cause, hidden, input, link, type Tone, table, typed } from '../widgets.ts';
import { number, type Phrase } from '../wording.ts';

const LISTED_MAX = 200;
const TONES: Record<SnapshotTask['state'], Tone> = {
  waiting: 'plain',
  running: 'warn',
  done: 'good',
  invalid: 'bad',
  failed: 'bad',
};

export function jobOf(visit: Visit): SnapshotJob {
  return visit.site.parts.snapshotJob as SnapshotJob;
}

function progressOf({ say }: Visit, { state, expected, rows, restarts, error }: SnapshotTask): Content {
  const total = expected && expected.saleable + expected.other;
  const bar = html`<progress aria-label="${say('Progress', '进度')}" ${total ? html`value="${rows}" max="${total}"` : ''}></progress>`;
  return [
    state === 'running' && html`${bar} ${total ? `${number(rows)} / ${number(total)}` : ''} `,
    restarts > 0 && html`${badge(say(`Restarts: ${restarts}`, `重启 ${restarts} 次`), 'warn')} `,
    state !== 'done' && cause(error),
  ];
}

function rerunForm(visit: Visit, { date, owner, at, state }: SnapshotTask): Content {
  const question = visit.say(
    `Take ${date} again, as of the same instant, and replace it?`,
    `按原时点重新生成 ${date} 的快照并替换？`,
  );
  const instant = at ?? undefined;
  return (
    state !== 'running' &&
    instant !== undefined &&
    actionForm(visit, 'rerun', visit.say('Rerun', '重跑'), hidden({ date, owner, instant }), question)
  );
}

async function view(visit: Visit): Promise<View> {
  const { say, term, site } = visit;
  const { rows } = await take(jobOf(visit).tasks(), LISTED_MAX);
  const list = table(visit, rows, [
    [term('date'), ({ date, owner }) => link(date, href({ page: 'snapshot', date, owner })), 'tight'],
    [term('owner'), ({ owner }) => owner ?? term('all')],
    [term('state'), (task) => html`${badge(term(task.state), TONES[task.state])} ${progressOf(visit, task)}`],
    [
      say('As of', '时点'),
      ({ at, exact, state }) =>
        html`${site.zone.time(at)} ${state === 'done' && !exact && badge(say('Not exact', '非精确'), 'warn')}`,
    ],
    [term('rows'), (task) => task.rows, 'figure'],
    [term('onHand'), ({ onHand }) => onHand, 'figure'],
    visit.canWrite && ['', (task) => rerunForm(visit, task), 'tight'],
  ]);
  const sent = (name: string): string | undefined => typed(visit, 'take', name);
  const fields = [
    input(term('date'), 'date', sent('date') ?? site.zone.today(), html`type="date" required`),
    input(say('Owner (empty for all)', '货主（留空为全部）'), 'owner', sent('owner')),
    input(say('As of (empty for now)', '时点（留空为现在）'), 'at', sent('at'), html`type="datetime-local"`),
  ];
  const question = say('This replaces any snapshot of that date. Go on?', '这将替换该日期已有的快照。是否继续？');
  const form = actionForm(visit, 'take', say('Take a snapshot', '生成快照'), fields, question);
  const others = html`<p class="pager">
    ${link(say('Compare two dates', '对比两个日期'), href({ page: 'comparison' }))}${link(say('Settings', '设置'), href({ page: 'snapshot-settings' }))}
  </p>`;
  const isBusy = site.slowWork.isRunning('snapshot') || rows.some(({ state }) => state === 'running');
  return {
    body: html`${form && card('', form)}${card(say('By date', '按日期'), list, others)}`,
    refreshMs: isBusy ? 1000 : site.refreshMs,
  };
}

async function run(visit: Visit, at: number | undefined): Promise<Phrase> {
  const name = { date: visit.field('date'), owner: visit.form.get('owner') || null };
  const task = await visit.site.slowWork.begin(`snapshot ${JSON.stringify([name, at])}`, () =>
    jobOf(visit).run({ ...name, at }),
  );
  if (task && task.state !== 'done')
    throw new Objection(['The snapshot failed. Its row has the cause.', '快照失败，原因见列表。'], 409);
  return task ? ['The snapshot is taken.', '快照已生成。'] : ['The snapshot has begun.', '快照已开始生成。'];
}

function takeOne(visit: Visit): Promise<Phrase> {
  const [at, date] = [visit.form.get('at'), visit.field('date')];
  // A day's slack, as a snapshot is often labelled with the day that has just ended.
  if (!at && date < visit.site.zone.date(Date.now() - DAY_MS)) {
    throw new Objection(['For a past date, say which instant it is to show.', '过去的日期须填写时点。']);
  }
  return run(visit, at ? visit.instant(at) : undefined);
}

export const snapshots: Page = {
  title: ['Snapshots', '快照'],
  needs: 'snapshotJob',
  view,
  actions: { take: takeOne, rerun: (visit) => run(visit, visit.numberField('instant')) },
};
