import { randomUUID } from 'node:crypto';
import type { Balance, HistoryEntry, Kit, Level, LevelHold, LevelQuery, StockCommand } from '@kucun/core';
import { input as checked, openHolds, type Taken, take } from '@kucun/core/adapter';
import { chart, type Point } from '../chart.ts';
import { download, fieldsOf } from '../download.ts';
import { type Content, type Html, html } from '../html.ts';
import { href, type Page, refusal, type View, type Visit } from '../visit.ts';
import {
  actionForm,
  badge,
  type Column,
  card,
  code,
  downloadLink,
  hidden,
  input,
  levelLink,
  link,
  note,
  PAGE_SIZE,
  table,
  tiles,
  typed,
  unlessDefault,
} from '../widgets.ts';
import { number, type Phrase, signed } from '../wording.ts';

/** Each entry may cost a read of its own. */
const ENTRIES = { min: 20, max: 100, budgetMs: 70 };
const HOLD_ENTRIES_MAX = 100;

function levelOf(visit: Visit): LevelQuery {
  return { location: '', sku: '', ...visit.params('location', 'sku', 'owner', 'grade', 'type', 'status') };
}

function commandOf(visit: Visit, version?: number): StockCommand & { reason: string } {
  const { location, owner, ...item } = levelOf(visit);
  const lines = [{ ...item, quantity: visit.numberField('quantity'), ...(version !== undefined && { version }) }];
  return {
    id: visit.field('id'),
    location,
    owner,
    lines,
    reason: visit.field('reason').trim(),
    actor: visit.visitor?.name,
  };
}

async function adjust(visit: Visit): Promise<Phrase> {
  const answer = await visit.site.parts.ledger.adjust(commandOf(visit));
  if (!answer.ok) throw refusal(answer);
  return ['The adjustment is recorded.', '调整已记录。'];
}

async function count(visit: Visit): Promise<Phrase> {
  const answer = await visit.site.parts.ledger.count(commandOf(visit, visit.numberField('version')));
  if (!answer.ok) throw refusal(answer);
  return ['The count is recorded.', '盘点已记录。'];
}

function changeForm(visit: Visit, action: string, label: string, button: string, version: number): Content {
  const sent = (name: string): string | undefined => typed(visit, action, name);
  const id = sent('id');
  return actionForm(visit, action, button, [
    hidden({ id: id ?? `console-${randomUUID()}`, version: id ? sent('version') : version }),
    input(label, 'quantity', sent('quantity'), html`type="number" step="0.001" required`),
    input(visit.term('reason'), 'reason', sent('reason'), html`required maxlength="255"`),
  ]);
}

function changesCard(visit: Visit, { version }: Level): Content {
  const { say } = visit;
  return card(say('Correct it', '修正库存'), [
    changeForm(visit, 'adjust', say('Add or take, such as -2', '增减数量，如 -2'), say('Adjust', '调整'), version),
    changeForm(visit, 'count', say('Counted on the shelf', '实盘数量'), say('Count', '盘点'), version),
  ]);
}

function referenceOf({
  id,
  reservation,
  from,
  location,
  owner,
}: Pick<HistoryEntry, 'id' | 'reservation' | 'from'> & LevelQuery): Html {
  const whose = unlessDefault('owner', owner);
  if (from !== undefined) return link(code(id), href({ page: 'transfer', id, from, owner: whose }));
  if (reservation === undefined) return code(id.replace(/^(console-\w{8})-[\w-]{27}$/, '$1'));
  return link(code(reservation), href({ page: 'reservation', id: reservation, location, owner: whose }));
}

function historyCard(visit: Visit, level: Level, { rows, hasMore }: Taken<HistoryEntry>): Html {
  const { say, term } = visit;
  const moved = (field: keyof Balance): Column<HistoryEntry> => [
    term(field),
    ({ delta }) => delta[field] !== 0 && signed(delta[field]),
    'figure',
  ];
  const entries = table(visit, rows, [
    [term('time'), ({ at }) => visit.site.zone.time(at), 'tight'],
    [
      say('What', '类型'),
      (entry) => [
        term(entry.kind),
        entry.forced && entry.level.available < 0 && html` ${badge(say('Oversold', '超卖'), 'bad')}`,
      ],
    ],
    [say('Reference', '单号'), referenceOf],
    [term('reason'), ({ reason }) => reason],
    [say('By', '操作人/渠道'), ({ actor, channel }) => [actor, channel].filter(Boolean).join(' · ')],
    moved('onHand'),
    moved('reserved'),
    rows.some(({ delta }) => delta.incoming !== 0) && moved('incoming'),
    [say('Available after', '变动后可用'), (entry) => entry.level.available, 'figure'],
  ]);
  const older = note(
    say(
      `The latest ${rows.length} entries. The download has them all.`,
      `仅显示最近 ${rows.length} 条，下载可查看全部。`,
    ),
  );
  const title = say(`Why is this ${number(level.available)}?`, `为什么是 ${number(level.available)}？`);
  return card(title, [entries, hasMore && older], downloadLink(visit));
}

function holdsCard(visit: Visit, query: LevelQuery, level: Level, holds: readonly LevelHold[], isWhole: boolean): Html {
  const { say, term } = visit;
  const shown = holds.slice(0, isWhole ? 20 * PAGE_SIZE : 10);
  const rest = Math.round(1000 * shown.reduce((left, { quantity }) => left - quantity, level.reserved)) / 1000;
  const holder = ({ reservation, transfer }: LevelHold): Html =>
    referenceOf({ ...query, id: reservation, reservation, from: transfer && query.location });
  const list = table(
    visit,
    shown,
    [
      [term('reservation'), holder],
      [term('quantity'), ({ quantity }) => quantity, 'figure'],
    ],
    say('No holds.', '没有预占。'),
  );
  const more = link(say('List them', '查看'), visit.here({ holds: 'all' }));
  const older = note([
    say(`${number(rest)} more in older holds. `, `更早的预占还有 ${number(rest)}。`),
    !isWhole && more,
  ]);
  return card(say('Holds', '预占明细'), [(shown.length > 0 || rest <= 0) && list, rest > 0 && older]);
}

/** The recipe, if the level was derived from it. Such a level has a later version than its own last entry. */
async function kitOf(
  visit: Visit,
  query: LevelQuery,
  level: Level,
  last: HistoryEntry | undefined,
): Promise<Kit | undefined> {
  return level.version > (last?.level.version ?? 0) ? visit.site.parts.ledger.kits.get(query) : undefined;
}

/** In place of the forms: units added to the kit's own SKU would be sold instead of all that its parts make. */
function partsCard(visit: Visit, { location, owner }: LevelQuery, { parts }: Kit): Html {
  const { say, term } = visit;
  return card(say('Made of', '套装组成'), [
    table(visit, parts, [
      [term('sku'), (part) => levelLink({ ...part, location, owner })],
      [term('quantity'), ({ quantity }) => quantity, 'figure'],
    ]),
    note(say('A kit’s stock is that of its parts. Correct those.', '套装库存由其组件决定，请修正组件的库存。')),
  ]);
}

function levelChart(visit: Visit, level: Level, entries: readonly HistoryEntry[]): Html {
  const series = (['available', 'onHand'] as const).map((field) => {
    const points = entries.map((entry): Point => [entry.at, entry.level[field]]).reverse();
    return {
      name: visit.term(field),
      points: points.length > 0 ? [...points, [Math.max(Date.now(), entries[0]?.at ?? 0), level[field]] as Point] : [],
    };
  });
  return card('', chart(visit, visit.say('The level over time', '库存走势'), series, true));
}

function downloadHistory(visit: Visit, query: LevelQuery): Promise<Response> {
  return download<HistoryEntry>(visit, 'history', visit.site.parts.ledger.history(query), {
    time: ({ at }) => new Date(at).toISOString(),
    ...fieldsOf(['kind', 'id', 'reservation', 'reason', 'actor', 'channel']),
    onHandChange: ({ delta }) => delta.onHand,
    reservedChange: ({ delta }) => delta.reserved,
    incomingChange: ({ delta }) => delta.incoming,
    onHand: ({ level }) => level.onHand,
    reserved: ({ level }) => level.reserved,
    available: ({ level }) => level.available,
  });
}

async function view(visit: Visit): Promise<View | Response> {
  const { say, term, site } = visit;
  const { ledger } = site.parts;
  const query = levelOf(visit);
  const level = await ledger.level(query);
  if (visit.param('download')) return downloadHistory(visit, query);
  const endAt = performance.now() + ENTRIES.budgetMs;
  const wantsAll = visit.param('holds') === 'all';
  const [history, holds] = await Promise.all([
    take(ledger.history(query), ENTRIES.max, (count) => count >= ENTRIES.min && performance.now() > endAt),
    wantsAll
      ? site.slowWork
          .report(`holds ${checked.level(query)}`, () => ledger.holds(query))
          .then((report) => report?.result)
      : openHolds(ledger.store.journal, checked.level(query), HOLD_ENTRIES_MAX),
  ]);
  const figures = tiles([
    ...(['available', 'onHand', 'reserved', 'incoming'] as const).map((field): [string, number] => [
      term(field),
      level[field],
    ]),
    level.safety !== 0 && [say('Safety stock', '安全库存'), level.safety],
    level.allowance !== 0 && [say('Pre-sale allowance', '预售额度'), level.allowance],
    level.sellable !== level.available && [term('sellable'), level.sellable],
  ]);
  const kit = await kitOf(visit, query, level, history.rows[0]);
  const pair = kit
    ? partsCard(visit, query, kit)
    : [holdsCard(visit, query, level, holds ?? [], wantsAll), visit.canWrite && changesCard(visit, level)];
  const rest = (['owner', 'grade', 'type', 'status'] as const).map((field) => unlessDefault(field, query[field]));
  return {
    title: [query.sku, query.location, ...rest].filter(Boolean).join(' · '),
    body: html`${figures}${levelChart(visit, level, history.rows)}<div class="columns">${pair}</div>${historyCard(visit, level, history)}`,
    refreshMs: holds ? undefined : 1000,
  };
}

export const level: Page = { title: ['Level', '库存明细'], under: 'stock', view, actions: { adjust, count } };
