import type { LevelQuery, StockQuantities } from '@kucun/core';
import { withoutSecrets } from '@kucun/core/adapter';
import { type Content, type Html, html } from './html.ts';
import type { Report } from './slow-work.ts';
import { href, type View, type Visit } from './visit.ts';
import { number } from './wording.ts';

export const PAGE_SIZE = 50;
const DEFAULTS: Record<string, string> = { owner: 'default', grade: 'standard', type: 'standard', status: 'saleable' };

export type Tone = 'good' | 'warn' | 'bad' | 'plain';
/** A cell that is a number is formatted; one of a `figure` column is also set to the right. */
export type Column<Row> = [heading: Content, cell: (row: Row) => Content, style?: 'figure' | 'tight'];

function shown(content: Content): Content {
  return typeof content === 'number'
    ? html`<span class="${content < 0 && 'negative'}">${number(content)}</span>`
    : content;
}

export function table<Row>(
  visit: Visit,
  rows: readonly Row[],
  columns: readonly (Column<Row> | false)[],
  empty?: Content,
): Html {
  if (rows.length === 0) return html`<p class="empty">${empty ?? visit.say('Nothing here.', '暂无记录。')}</p>`;
  const kept = columns.filter((column) => column !== false);
  const line = (row: Row): Html =>
    html`<tr>${kept.map(([, cell, style]) => html`<td class="${style}">${shown(cell(row))}</td>`)}</tr>`;
  const headings = kept.map(([heading, , style]) => html`<th scope="col" class="${style}">${heading}</th>`);
  return html`<div class="scroll"><table><thead><tr>${headings}</tr></thead><tbody>${rows.map(line)}</tbody></table></div>`;
}

export function card(title: Content, body: Content, aside?: Content): Html {
  return html`<section class="card">${title && html`<header><h2>${title}</h2>${aside}</header>`}${body}</section>`;
}

type Fact = [label: string, value: Content];

export function facts(all: readonly (Fact | false)[], style: 'facts' | 'tiles' = 'facts'): Html {
  const one = ([label, value]: Fact): Html => html`<div><dt>${label}</dt><dd>${shown(value)}</dd></div>`;
  return html`<dl class="${style}">${all.map((fact) => fact && one(fact))}</dl>`;
}

export function tiles(figures: readonly (Fact | false)[]): Html {
  return facts(figures, 'tiles');
}

export function badge(text: Content, tone: Tone = 'plain'): Html {
  return html`<span class="badge ${tone}">${text}</span>`;
}

export function note(content: Content): Html {
  return html`<p class="note">${content}</p>`;
}

/** What a server or a platform said. */
export function cause(message: string | null | undefined): Content {
  return message && html`<span class="cause">${withoutSecrets(message)}</span>`;
}

export function link(text: Content, address: string): Html {
  return html`<a href="${address}">${text}</a>`;
}

/** Spaces count in a code, so they are shown. */
export function code(text: string | null | undefined): Html {
  return html`<span class="code">${text}</span>`;
}

export function unlessDefault(field: string, value: string | undefined): string | undefined {
  return value === DEFAULTS[field] ? undefined : value;
}

/** A badge for each part of a level's name that is not the usual. */
export function qualifiers(level: Partial<LevelQuery>): Content {
  const fields = ['owner', 'grade', 'type', 'status'] as const;
  return fields.map((field) => unlessDefault(field, level[field]) && html` ${badge(level[field])}`);
}

export function levelLink(level: LevelQuery): Html {
  const fields = ['location', 'sku', 'owner', 'grade', 'type', 'status'] as const;
  const params = Object.fromEntries(fields.map((field) => [field, unlessDefault(field, level[field])]));
  return html`${link(code(level.sku), href({ page: 'level', ...params }))}${qualifiers(level)}`;
}

export function hidden(fields: Record<string, string | number | null | undefined>): Content {
  return Object.entries(fields).map(([name, value]) => html`<input type="hidden" name="${name}" value="${value}">`);
}

export function input(label: string, name: string, value: Content, attributes?: Html): Html {
  return html`<label>${label}<input name="${name}" value="${value}" autocomplete="off" ${attributes}></label>`;
}

export function select(
  label: string,
  name: string,
  chosen: string | undefined,
  options: [value: string, text: string][],
): Html {
  const option = ([value, text]: [string, string]): Html =>
    html`<option value="${value}" ${value === chosen && 'selected'}>${text}</option>`;
  return html`<label>${label}<select name="${name}">${options.map(option)}</select></label>`;
}

export function filters(visit: Visit, fields: Content, button: string = visit.term('search')): Html {
  const page = hidden({ page: visit.param('page') });
  return html`<form class="fields" role="search">${page}${fields}<button class="primary">${button}</button></form>`;
}

/** A form that changes something. Viewers are not shown it. */
export function actionForm(visit: Visit, action: string, button: string, fields?: Content, confirm?: string): Content {
  if (!visit.canWrite) return undefined;
  const submit = html`<button name="do" value="${action}" data-confirm="${confirm}">${button}</button>`;
  return html`<form class="fields" method="post">${fields}${submit}</form>`;
}

/** What was typed into a form that has just been turned down. */
export function typed(visit: Visit, action: string, name: string): string | undefined {
  return visit.form.get('do') === action ? (visit.form.get(name) ?? undefined) : undefined;
}

export function pager(visit: Visit, next: string | undefined): Content {
  const first = visit.param('after') && link(visit.say('First page', '第一页'), visit.here({ after: undefined }));
  const more =
    next && html`<a rel="next" href="${visit.here({ after: next })}">${visit.say('Next page', '下一页')}</a>`;
  return (first || more) && html`<p class="pager">${first}${more}</p>`;
}

export function downloadLink(visit: Visit): Html {
  return link(visit.term('download'), visit.here({ download: 'csv', after: undefined }));
}

export function truncated({ say }: Visit, count: number): Html {
  return note(say(`Only the first ${count} are shown.`, `仅显示前 ${count} 条。`));
}

export function quantityColumns({ term }: Visit): Column<StockQuantities>[] {
  const fields = ['onHand', 'reserved', 'available', 'incoming'] as const;
  return fields.map((field) => [term(field), (row) => row[field], 'figure']);
}

/** A column of boxes for `visit.chosen()`. */
export function chooser<Row>(
  visit: Visit,
  idOf: (row: Row) => string,
  nameOf: (row: Row) => string = idOf,
): Column<Row> | false {
  const all = html`<input type="checkbox" data-choose-all aria-label="${visit.say('Choose all', '全选')}">`;
  const box = (row: Row): Html =>
    html`<input type="checkbox" name="chosen" value="${idOf(row)}" aria-label="${nameOf(row)}">`;
  return visit.canWrite && [all, box, 'tight'];
}

/** A form and its report, or else a page that looks again each second. */
export function reportView<Result>(
  visit: Visit,
  form: Html,
  report: Report<Result> | undefined,
  show: (result: Result) => Content,
): View {
  const { say } = visit;
  if (report)
    return {
      body: card('', [
        form,
        show(report.result),
        note(`${say('As of', '截至')} ${visit.site.zone.time(report.startedAt)}`),
      ]),
    };
  const working = say('Working on it. The result will appear here.', '正在计算，结果将显示在此处。');
  return {
    body: card('', [form, html`<p class="empty" role="status" data-working><progress></progress> ${working}</p>`]),
    refreshMs: 1000,
  };
}
