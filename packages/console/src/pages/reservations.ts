import type { Reservation, ReservationQuery } from '@kucun/core';
import { searchReservations } from '@kucun/core/adapter';
import { type Html, html } from '../html.ts';
import { href, Objection, type Page, refusal, type View, type Visit } from '../visit.ts';
import {
  actionForm,
  badge,
  card,
  code,
  facts,
  filters,
  input,
  levelLink,
  link,
  PAGE_SIZE,
  pager,
  table,
} from '../widgets.ts';
import type { Phrase } from '../wording.ts';

function stateOf(visit: Visit, { state }: Reservation): Html {
  return badge(visit.term(state), state === 'held' ? 'warn' : state === 'committed' ? 'good' : 'plain');
}

function expiryOf({ say, site }: Visit, { state, expiresAt }: Reservation): string {
  if (state !== 'held' && state !== 'expired') return '–';
  return expiresAt === null ? say('Never', '永不') : site.zone.time(expiresAt);
}

async function list(visit: Visit): Promise<View> {
  const { say, term, site } = visit;
  const query = visit.params('id', 'owner', 'after');
  const { rows, next } = await searchReservations(site.parts.ledger.store, { ...query, limit: PAGE_SIZE });
  const fields = [
    input(say('Order id, or its start', '订单号或其开头'), 'id', query.id),
    input(term('owner'), 'owner', query.owner ?? 'default'),
  ];
  const found = table(visit, rows, [
    [
      term('reservation'),
      ({ id, location, owner }) => link(code(id), href({ page: 'reservation', id, location, owner })),
    ],
    [term('location'), ({ location }) => location],
    [term('state'), (row) => stateOf(visit, row)],
    [say('Channel', '渠道'), ({ channel }) => channel],
    [say('Lines', '商品行数'), ({ lines }) => lines.length, 'figure'],
    [say('Made', '创建时间'), ({ createdAt }) => site.zone.time(createdAt), 'figure'],
    [say('Expires', '过期时间'), (row) => expiryOf(visit, row), 'figure'],
  ]);
  return { body: card('', [filters(visit, fields), found, pager(visit, next)]) };
}

function queryOf(visit: Visit): ReservationQuery {
  return { reservation: visit.param('id') ?? '', ...visit.params('location', 'owner') };
}

async function find(visit: Visit): Promise<Reservation> {
  const found = await visit.site.parts.ledger.reservation(queryOf(visit));
  if (found) return found;
  throw new Objection(['There is no such reservation.', '该预占单不存在。'], 404);
}

async function one(visit: Visit): Promise<View> {
  const { say, term } = visit;
  const found = await find(visit);
  const { location, owner } = found;
  const heading = facts([
    [term('state'), stateOf(visit, found)],
    [term('location'), location],
    [say('Channel', '渠道'), found.channel ?? '–'],
    [say('Made', '创建时间'), visit.site.zone.time(found.createdAt)],
    [say('Expires', '过期时间'), expiryOf(visit, found)],
  ]);
  const lines = table(visit, found.lines, [
    [term('sku'), (line) => levelLink({ ...line, location, owner })],
    [say('Requested', '申请数量'), ({ requested }) => requested, 'figure'],
    [term('held'), ({ held }) => held, 'figure'],
    [term('committed'), ({ committed }) => committed, 'figure'],
    [term('refund'), ({ refunded }) => refunded, 'figure'],
  ]);
  const question = say(
    'Free this order’s stock for others? It cannot be undone.',
    '确定释放该订单的库存？此操作不可撤销。',
  );
  const form = actionForm(
    visit,
    'release',
    say('Release', '释放'),
    input(term('reason'), 'reason', '', html`required`),
    question,
  );
  return { title: found.id, body: card('', [heading, lines, found.state === 'held' && form]) };
}

async function release(visit: Visit): Promise<Phrase> {
  // A release of an id that is not known would bar it.
  await find(visit);
  const answer = await visit.site.parts.ledger.release({
    ...queryOf(visit),
    reason: visit.field('reason'),
    actor: visit.visitor?.name,
  });
  if (!answer.ok) throw refusal(answer);
  return ['The hold is released.', '预占已释放。'];
}

export const reservations: Page = { title: ['Reservations', '预占单'], view: list };
export const reservation: Page = {
  title: ['Reservation', '预占单'],
  under: 'reservations',
  view: one,
  actions: { release },
};
