import assert from 'node:assert/strict';
import type { StockLedger } from '@kucun/core';
import { Random } from '../random.ts';
import { eventually } from '../waiting.ts';
import { accepts, type Outcome, outcomeOf } from './answers.ts';
import { Model, type Step } from './model.ts';
import { SKUS, StepSource } from './random-steps.ts';
import { type Cases, linesOf, type Shop } from './shop.ts';

const STEPS_IN_TURN = 300;
const BURSTS = 20;
const BURST_SIZE = 25;

export function randomCases(seed: number): Cases {
  const seeded = (run: (shop: Shop, random: Random) => Promise<void>): Cases[string] => {
    return (shop) =>
      run(shop, new Random(seed)).catch((cause: Error) => {
        throw new Error(`Repeat this run with { seed: ${seed} }. ${cause.message}`, { cause });
      });
  };
  return {
    'commands sent in turn are answered as a simple model answers them': seeded(runInTurn),
    'commands sent at once are answered as if in the order of the journal': seeded(runBursts),
  };
}

async function runInTurn(shop: Shop, random: Random): Promise<void> {
  const model = new Model();
  const steps = new StepSource(random);
  for (let n = 0; n < STEPS_IN_TURN; n++) {
    if (random.chance(8)) await lapse(shop, model, steps.recentOrder());
    const step = steps.next();
    const outcome = await send(shop, shop.ledger, step, n);
    assert.equal(
      outcome,
      model.judge(step),
      `step ${n}, ${JSON.stringify(step)}: ${outcome}, not ${model.judge(step)}`,
    );
    if (outcome === 'ok') model.apply(step);
  }
  await expectModel(shop, model);
}

async function lapse(shop: Shop, model: Model, order: string): Promise<void> {
  if (model.orders.get(order)?.state !== 'held') return;
  await accepts(shop.ledger.extend({ ...shop.order(order), ttlMs: 1 }));
  await shop.elapse(1);
  model.expire(order);
}

async function runBursts(shop: Shop, random: Random): Promise<void> {
  const model = new Model();
  const steps = new StepSource(random);
  const ledgers = [shop.ledger, shop.openLedger()];
  let cursor = shop.start;
  for (let round = 0; round < BURSTS; round++) {
    const burst = Array.from({ length: BURST_SIZE }, () => steps.next());
    const outcomes = await Promise.all(burst.map((step, n) => send(shop, random.pick(ledgers), step, n)));
    const entries = await eventually(async () => {
      const found = await shop.journal(cursor);
      assert.equal(found.length, outcomes.filter((outcome) => outcome === 'ok').length, 'entries for each ok');
      return found;
    });
    cursor = entries.at(-1)?.cursor ?? cursor;
    explain(
      model,
      burst,
      outcomes,
      entries.map((entry) => Number(entry.meta?.n)),
    );
    await expectModel(shop, model);
  }
}

function isTwin(left: Step, right: Step): boolean {
  const sharesLevel = Object.keys(left.basket ?? {}).some((sku) => sku in (right.basket ?? {}));
  return left.kind === right.kind && left.id === right.id && sharesLevel;
}

/**
 * Accepted steps must be right in the journal's order; every other answer, at some moment between them. Steps that share no
 * level may be journalled in either order, so a new id may be short of stock although such a step, a bar say, comes before.
 */
function explain(model: Model, burst: Step[], outcomes: Outcome[], journalOrder: number[]): void {
  let unexplained = burst.map((step, n) => ({ step, told: outcomes[n] })).filter(({ told }) => told !== 'ok');
  let withNewId = burst.filter(
    (step) => (step.kind === 'reserve' || !step.order) && ['ok', 'insufficient'].includes(model.judge(step)),
  );
  const isShort = (step: Step): boolean => withNewId.includes(step) && !model.covers(step);
  const dropExplained = (): void => {
    unexplained = unexplained.filter(
      ({ step, told }) => model.judge(step) !== told && !(told === 'insufficient' && isShort(step)),
    );
  };
  dropExplained();
  for (const n of journalOrder) {
    const step = burst[n] as Step;
    assert.deepEqual({ step, told: outcomes[n], right: model.judge(step) }, { step, told: 'ok', right: 'ok' });
    model.apply(step);
    withNewId = withNewId.filter((other) => !isTwin(other, step));
    dropExplained();
  }
  assert.deepEqual(unexplained, []);
}

async function send(shop: Shop, ledger: StockLedger, step: Step, n: number): Promise<Outcome> {
  const command = {
    location: shop.location,
    meta: { n },
    ...(step.id && { id: shop.name(step.id) }),
    ...(step.order && step.kind !== 'reserve' && { reservation: shop.name(step.order) }),
    ...(step.basket && { lines: linesOf(step.basket) }),
    ...(step.kind === 'adjust' && { reason: 'random' }),
    ...(step.force && { force: true }),
    ...(step.final && { final: true }),
    ...(step.late && { late: 'if-available' }),
  };
  return outcomeOf(await ledger[step.kind](command as never));
}

function expectModel(shop: Shop, model: Model): Promise<void> {
  return eventually(async () => {
    for (const sku of SKUS) {
      await shop.expectLevel(sku, model.onHand[sku] ?? 0, model.reserved(sku));
      const holds = await shop.ledger.holds({ location: shop.location, sku });
      assert.deepEqual(
        new Map(holds.map(({ reservation, quantity }) => [reservation, quantity])),
        new Map(model.holds(sku).map(([order, quantity]) => [shop.name(order), quantity])),
      );
    }
  });
}
