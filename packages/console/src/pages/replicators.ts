import type { ParkedRow, Replicator, SinkStatus } from '@kucun/core';
import { type Content, type Html, html } from '../html.ts';
import { Objection, type Page, type View, type Visit } from '../visit.ts';
import {
  actionForm,
  badge,
  card,
  cause,
  chooser,
  code,
  facts,
  hidden,
  input,
  PAGE_SIZE,
  table,
  truncated,
} from '../widgets.ts';
import { duration, number, type Phrase } from '../wording.ts';

const WORK: Record<SinkStatus['work'][number]['kind'], Phrase> = {
  copy: ['Copying', '全量复制中'],
  rewind: ['Rewinding', '回溯中'],
  rebuild: ['Rebuilding', '重建中'],
};

function stateOf({ say, term }: Visit, { paused, active, work }: SinkStatus): Content {
  const state = paused
    ? badge(term('paused'), 'warn')
    : active
      ? badge(term('running'), 'good')
      : badge(term('stopped'), 'bad');
  return [
    state,
    work.map(({ kind, rows }) => html` ${badge([say(...WORK[kind]), rows ? ` ${number(rows)}` : ''], 'warn')}`),
  ];
}

function parkedList(visit: Visit, target: Content, rows: readonly ParkedRow[], total: number): Content {
  const { say, term, site } = visit;
  const list = table(visit, rows.slice(0, PAGE_SIZE), [
    chooser(visit, ({ id }) => id),
    [say('Parked row', '搁置行'), ({ id }) => code(id)],
    [term('cause'), (row) => cause(row.cause)],
    [term('time'), ({ at }) => site.zone.time(at), 'tight'],
  ]);
  const buttons = html`<div class="fields">
    <button name="do" value="retry">${say('Retry chosen', '重试所选')}</button>
    <button name="do" value="retry-all">${say('Retry all', '全部重试')}</button>
  </div>`;
  return html`<form class="stack" method="post">${target}${list}${total > PAGE_SIZE && truncated(visit, PAGE_SIZE)}${visit.canWrite && buttons}</form>`;
}

async function sinkCard(visit: Visit, replicator: Replicator, status: SinkStatus): Promise<Html> {
  const { say, term } = visit;
  const { sink, lagMs, parked, position, paused } = status;
  const target = hidden({ replicator: replicator.name, sink });
  const figures = facts([
    [term('state'), stateOf(visit, status)],
    [term('lag'), lagMs === undefined ? '–' : say(...duration(lagMs))],
    [say('Parked rows', '搁置行'), parked],
    [say('Position', '位点'), code(position ?? '–')],
  ]);
  const rewind = actionForm(visit, 'rewind', say('Rewind', '回溯'), [
    target,
    input(say('Send again what changed since', '重发此时间之后的变更'), 'time', '', html`type="datetime-local"`),
    input(say('or since the position', '或此位点之后'), 'position', ''),
  ]);
  const toggle = paused
    ? actionForm(visit, 'resume', say('Resume', '恢复'), target)
    : actionForm(visit, 'pause', say('Pause', '暂停'), target);
  const rows = parked > 0 && parkedList(visit, target, await replicator.parked({ sink }), parked);
  return card(`${replicator.name} → ${sink}`, [figures, rewind, rows], toggle);
}

async function view(visit: Visit): Promise<View> {
  const cardsOf = async (replicator: Replicator): Promise<Html[]> =>
    Promise.all((await replicator.status()).map((status) => sinkCard(visit, replicator, status)));
  const cards = await Promise.all((visit.site.parts.replicators ?? []).map(cardsOf));
  return { body: html`${cards}`, refreshMs: visit.site.refreshMs };
}

/** An action on the sink that the form names. Pausing and retrying wait for the active process, so they may end later. */
function order(
  notice: Phrase,
  work: (replicator: Replicator, sink: string, visit: Visit) => Promise<void>,
): (visit: Visit) => Promise<Phrase> {
  return async (visit: Visit): Promise<Phrase> => {
    const replicator = visit.site.parts.replicators?.find(({ name }) => name === visit.field('replicator'));
    if (!replicator) throw new Objection(['There is no such replicator.', '该复制器不存在。'], 404);
    await visit.site.slowWork.begin(`replicator ${visit.form}`, async () =>
      work(replicator, visit.field('sink'), visit),
    );
    return notice;
  };
}

function rewind(replicator: Replicator, sink: string, visit: Visit): Promise<void> {
  const [time, position] = [visit.form.get('time'), visit.form.get('position')?.trim()];
  if (!time === !position) throw new Objection(['Give either a time or a position.', '请填写时间或位点之一。']);
  return replicator.rewind(time ? { sink, time: visit.instant(time) } : { sink, position });
}

const RETRIED: Phrase = [
  'The rows are sent again. Those that are rejected again stay parked.',
  '已重新发送；再次被拒的行会继续搁置。',
];

export const replicators: Page = {
  title: ['Replicators', '数据复制'],
  needs: 'replicators',
  view,
  actions: {
    pause: order(['The pause is ordered.', '已下达暂停指令。'], (replicator, sink) => replicator.pause({ sink })),
    resume: order(['It goes on.', '已恢复。'], (replicator, sink) => replicator.resume({ sink })),
    rewind: order(['The rewind is ordered.', '已下达回溯指令。'], rewind),
    retry: order(RETRIED, (replicator, sink, visit) => replicator.retry({ sink, ids: visit.chosen() })),
    'retry-all': order(RETRIED, (replicator, sink) => replicator.retry({ sink })),
  },
};
