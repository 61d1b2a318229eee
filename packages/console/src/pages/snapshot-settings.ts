import type { SnapshotPlan } from '@kucun/core';
import { take } from '@kucun/core/adapter';
import { type Content, html } from '../html.ts';
import type { Page, View, Visit } from '../visit.ts';
import { actionForm, card, code, hidden, input, link, table, truncated, typed } from '../widgets.ts';
import type { Phrase } from '../wording.ts';
import { jobOf } from './snapshots.ts';

const LISTED_MAX = 500;

function editor(visit: Visit, plan: SnapshotPlan | undefined): Content {
  const { say, term, site } = visit;
  const values = plan ?? {
    cron: '0 0 * * *',
    timeZone: site.zone.name,
    retentionDays: 90,
    seller: null,
    locations: null,
  };
  const field = (label: string, name: string, value: Content): Content =>
    input(label, name, typed(visit, 'save', name) ?? value);
  const locations = typed(visit, 'save', 'locations') ?? values.locations?.join('\n');
  const fields = [
    plan ? hidden({ owner: plan.owner }) : field(say('Owner (empty for all)', '货主（留空为全部）'), 'owner', ''),
    field(say('Cron (empty for by hand)', 'Cron（留空为手动）'), 'cron', values.cron),
    field(say('Time zone', '时区'), 'timeZone', values.timeZone),
    field(say('Days kept (empty for ever)', '保留天数（留空为永久）'), 'retentionDays', values.retentionDays),
    field(say('Seller', '商家'), 'seller', values.seller),
    html`<label class="wide">${say('Locations, one a line (empty for all)', '仓库，每行一个（留空为全部）')}<textarea name="locations" rows="3">${locations}</textarea></label>`,
  ];
  const question = say(
    'Snapshots older than the days kept will be removed. Save?',
    '超过保留天数的快照将被删除。是否保存？',
  );
  const form = actionForm(visit, 'save', say('Save', '保存'), fields, question);
  return (
    form &&
    card(
      plan ? `${term('owner')}: ${plan.owner ?? term('all')}` : say('New settings', '新建设置'),
      form,
      plan && link(say('New settings', '新建设置'), visit.here({ owner: undefined, blank: 'yes' })),
    )
  );
}

async function view(visit: Visit): Promise<View> {
  const { say, term, site } = visit;
  const { settings } = jobOf(visit);
  const [{ rows, hasMore }, chosen] = await Promise.all([
    take(settings.list(), LISTED_MAX),
    settings.get(visit.params('owner')),
  ]);
  const list = table(visit, rows, [
    [
      term('owner'),
      ({ owner }) => link(owner ?? term('all'), visit.here({ owner: owner ?? undefined, blank: undefined })),
    ],
    ['Cron', ({ cron }) => code(cron ?? '–')],
    [say('Time zone', '时区'), ({ timeZone }) => timeZone],
    [say('Seller', '商家'), ({ seller }) => seller],
    [say('Locations', '仓库数'), ({ locations }) => locations?.length ?? term('all'), 'figure'],
    [say('Days kept', '保留天数'), ({ retentionDays }) => retentionDays ?? '∞', 'figure'],
    [say('Next', '下次执行'), ({ nextAt }) => site.zone.time(nextAt), 'figure'],
  ]);
  return {
    body: html`${card('', [list, hasMore && truncated(visit, LISTED_MAX)])}${editor(visit, visit.param('blank') ? undefined : chosen)}`,
  };
}

async function save(visit: Visit): Promise<Phrase> {
  const given = (name: string): string | null => visit.form.get(name)?.trim() || null;
  await jobOf(visit).settings.set({
    owner: visit.form.get('owner') || null,
    cron: given('cron'),
    timeZone: visit.field('timeZone').trim(),
    seller: given('seller'),
    retentionDays: given('retentionDays') === null ? null : visit.numberField('retentionDays'),
    locations: given('locations')?.split(/\r?\n/).filter(Boolean) ?? null,
  });
  return ['The settings are saved.', '设置已保存。'];
}

export const snapshotSettings: Page = {
  title: ['Snapshot settings', '快照设置'],
  needs: 'snapshotJob',
  under: 'snapshots',
  view,
  actions: { save },
};
