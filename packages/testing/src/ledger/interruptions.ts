import assert from 'node:assert/strict';
import { type Answer, isKucunError, KucunError, type LedgerStore, type StockLedger } from '@kucun/core';
import { Random } from '../random.ts';
import { eventually } from '../waiting.ts';
import { type Cases, linesOf, type Shop } from './shop.ts';

const OPENING = 100;
const TRANSFERS = 18;
const PROCESSES = 3;

/** A store whose writes fail now and then: before they are made, or after, with the reply lost. */
export function interrupted(store: LedgerStore, random: Random, percent: number): LedgerStore {
  const apply: LedgerStore['apply'] = async (operation, joined) => {
    if (random.chance(percent)) throw new KucunError('UNAVAILABLE', 'Interrupted before the write.');
    const applied = await store.apply(operation, joined);
    if (random.chance(percent)) throw new KucunError('OUTCOME_UNKNOWN', 'Interrupted after the write.');
    return applied;
  };
  return new Proxy(store, {
    get(target: LedgerStore, name: keyof LedgerStore): unknown {
      const member = name === 'apply' ? apply : target[name];
      return typeof member === 'function' ? member.bind(target) : member;
    },
  });
}

type Message = (ledger: StockLedger) => Promise<Answer>;

interface Route {
  readonly id: string;
  readonly from: string;
  readonly to: string;
}

/** Every step of a transfer of 5, several times, each near its place but often out of it. */
function messagesOf({ id, from, to }: Route, random: Random): [order: number, send: Message][] {
  const steps: [place: number, copies: number, send: Message][] = [
    [0, 3, ({ transfers }) => transfers.prepare({ id, from, to, lines: linesOf({ A: 5 }) })],
    [2, 3, ({ transfers }) => transfers.ship({ id, from })],
    [1, random.chance(25) ? 2 : 0, ({ transfers }) => transfers.cancel({ id, from })],
    [
      4,
      random.between(0, 3),
      ({ transfers }) => transfers.receive({ id, from, receipt: 'a', lines: linesOf({ A: 2 }) }),
    ],
    [
      4,
      random.between(0, 2),
      ({ transfers }) => transfers.receive({ id, from, to, receipt: 'b', lines: linesOf({ A: 2 }) }),
    ],
    [6, random.chance(30) ? 2 : 0, ({ transfers }) => transfers.receive({ id, from })],
    [6, random.chance(40) ? 2 : 0, ({ transfers }) => transfers.close({ id, from, reason: 'lost' })],
  ];
  return steps.flatMap(([place, copies, send]) =>
    Array.from({ length: copies }, (): [number, Message] => [place * 100 + random.between(0, 400), send]),
  );
}

async function sendAll(shop: Shop, messages: Message[], random: Random): Promise<void> {
  const processes = Array.from({ length: PROCESSES }, () =>
    shop.openLedger({}, (store) => interrupted(store, random, 15)),
  );
  const caller = async (): Promise<void> => {
    for (let send = messages.shift(); send; send = messages.shift()) {
      await send(random.pick(processes)).catch((error: unknown) => {
        if (!isKucunError(error, 'UNAVAILABLE') && !isKucunError(error, 'OUTCOME_UNKNOWN')) throw error;
      });
    }
  };
  await Promise.all(Array.from({ length: 8 }, caller));
  await Promise.all(processes.map((ledger) => ledger.close()));
}

/** Works out each location's level from the transfers' own accounts, and compares. */
async function expectConserved(ledger: StockLedger, locations: string[], routes: Route[]): Promise<void> {
  const expected = new Map(locations.map((location) => [location, { onHand: OPENING, reserved: 0, incoming: 0 }]));
  let writtenOff = 0;
  for (const { id, from, to } of routes) {
    const transfer = await ledger.transfers.get({ id, from });
    const [line, source, target] = [transfer?.lines[0], expected.get(from), expected.get(to)];
    if (!line || !source || !target) continue;
    source.reserved += transfer?.state === 'prepared' ? line.prepared : 0;
    source.onHand -= line.shipped;
    target.onHand += line.received;
    target.incoming += line.incoming;
    writtenOff += line.writtenOff;
  }
  const levels = await ledger.levels(locations.map((location) => ({ location, sku: 'A' })));
  assert.deepEqual(
    levels.map(({ onHand, reserved, incoming }) => ({ onHand, reserved, incoming })),
    [...expected.values()],
  );
  assert.equal(
    levels.reduce((sum, level) => sum + level.onHand + level.incoming, writtenOff),
    OPENING * locations.length,
  );
}

export function interruptionCases(seed: number): Cases {
  async function run(shop: Shop): Promise<void> {
    const random = new Random(seed);
    const locations = [shop.location, shop.depot, shop.name('third')];
    for (const location of locations) await shop.stock({ A: OPENING }, { location });
    const routes = Array.from({ length: TRANSFERS }, (_, n): Route => {
      const from = random.pick(locations);
      return { id: `move-${n}`, from, to: random.pick(locations.filter((location) => location !== from)) };
    });
    const messages = routes.flatMap((route) => messagesOf(route, random)).sort(([left], [right]) => left - right);
    const sending = sendAll(
      shop,
      messages.map(([, send]) => send),
      random,
    );
    const [, { differences }] = await Promise.all([sending, shop.ledger.verify()]);
    assert.deepEqual(differences, []);
    await eventually(() => expectConserved(shop.ledger, locations, routes));
    assert.deepEqual((await shop.ledger.verify()).differences, []);
  }

  return {
    'transfers whose steps are repeated, reordered and interrupted conserve stock': (shop: Shop): Promise<void> =>
      run(shop).catch((cause: Error) => {
        throw new Error(`Repeat with { seed: ${seed} }. ${cause.message}`, { cause });
      }),
  };
}
