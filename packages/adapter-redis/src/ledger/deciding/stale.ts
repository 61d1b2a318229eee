import type { StaleKeys } from '@kucun/core/adapter';
import type { Tier } from '../tier.ts';

/** Selling is paused while keys are aligned, and the lock that does so runs out. */
const KEYS_AT_ONCE = 2000;

export async function* stalePages(tier: Tier): AsyncGenerator<readonly StaleKeys[]> {
  for (let afterId = 0; ; ) {
    const page = await tier.record.handovers.staleKeys(afterId);
    const last = page.at(-1);
    if (!last) return;
    yield page;
    afterId = last.id;
  }
}

/** A mark is never split: its records tell whether a posting in the backlog repeats the change to its levels. */
export function* inPortions(marks: readonly StaleKeys[]): Generator<StaleKeys[]> {
  let portion: StaleKeys[] = [];
  let keys = 0;
  for (const mark of marks) {
    portion.push(mark);
    keys += mark.levels.length + mark.records.length;
    if (keys < KEYS_AT_ONCE) continue;
    yield portion;
    [portion, keys] = [[], 0];
  }
  if (portion.length > 0) yield portion;
}
