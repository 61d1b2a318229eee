import assert from 'node:assert/strict';
import type { Answer, RefusalReason, Shortage } from '@kucun/core';

export async function accepts(call: Promise<Answer>): Promise<void> {
  assert.deepEqual(await call, { ok: true, replayed: false });
}

export async function replays(call: Promise<Answer>): Promise<void> {
  assert.deepEqual(await call, { ok: true, replayed: true });
}

export async function refuses(call: Promise<Answer>, reason: RefusalReason): Promise<void> {
  assert.equal(outcomeOf(await call), reason);
}

export async function fallsShort(call: Promise<Answer>, shortages: Shortage[]): Promise<void> {
  const answer = await call;
  assert.ok(!answer.ok && answer.reason === 'insufficient', `expected insufficient, got ${outcomeOf(answer)}`);
  assert.deepEqual(
    answer.shortages.toSorted((a, b) => a.sku.localeCompare(b.sku)),
    shortages,
  );
}

export type Outcome = 'ok' | 'replayed' | RefusalReason;

export function outcomeOf(answer: Answer): Outcome {
  if (!answer.ok) return answer.reason;
  return answer.replayed ? 'replayed' : 'ok';
}

export async function tally(calls: Promise<Answer>[]): Promise<Partial<Record<Outcome, number>>> {
  const counts: Partial<Record<Outcome, number>> = {};
  for (const outcome of (await Promise.all(calls)).map(outcomeOf)) counts[outcome] = (counts[outcome] ?? 0) + 1;
  return counts;
}
