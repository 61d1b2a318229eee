import { DAY_MS } from '../support/clock.ts';
import { TimeZone } from '../support/time-zones.ts';
import { newTask } from './board.ts';
import { addDays } from './dates.ts';
import type { Parts } from './parts.ts';
import { calendarOf, nextOf, type Plan } from './plans.ts';
import type { Chore } from './publisher.ts';
import { isOpen } from './task.ts';

/** In one look, so that a pattern of every second cannot hold up the watchdog. */
const OCCURRENCES_MAX = 500;

/** False while another run of that date is unfinished. */
async function enqueue({ board }: Parts, plan: Plan, date: string, at: number): Promise<boolean> {
  const fresh = newTask({ date, owner: plan.owner }, at, plan.locations);
  await board.mark(fresh);
  const row = await board.update(fresh, (current) =>
    isOpen(current) || current?.askedFor === at ? undefined : { ...fresh, version: current?.version ?? 0 },
  );
  if (row?.id !== fresh.id) await board.unmark(fresh);
  return row?.askedFor === at;
}

/** Makes a task for each date that has come due and would still be kept, with the date's last occurrence as its instant. */
export async function scheduleDue(parts: Parts, plan: Plan, now: number): Promise<void> {
  if (plan.nextAt === null || plan.nextAt > now) return;
  const { owner, retentionDays } = plan;
  const calendar = calendarOf(plan);
  const zone = new TimeZone(plan.timeZone);
  const before = retentionDays === null ? '' : addDays(zone.date(now), -retentionDays);
  let at = nextOf(calendar, Math.max(plan.nextAt - 1, before ? Date.parse(before) - DAY_MS : 0));
  for (let count = 0; at !== null && at <= now && count < OCCURRENCES_MAX; count++) {
    const [date, next] = [zone.date(at), nextOf(calendar, at)];
    const superseded = next !== null && next <= now && zone.date(next) === date;
    if (plan.cron !== null && date >= before && !superseded && !(await enqueue(parts, plan, date, at))) break;
    at = next;
  }
  if (at === plan.nextAt) return;
  if (before) await parts.publisher.addChore({ kind: 'expire', owner, before });
  await parts.plans.advance(plan, at);
}

async function isBusy({ board }: Parts, date: string): Promise<boolean> {
  for await (const task of board.list({ date })) if (isOpen(task)) return true;
  return false;
}

async function expire(parts: Parts, owner: string | null, before: string): Promise<void> {
  const { context, publisher, board } = parts;
  for (const date of await context.snapshots.dates()) {
    if (date >= before) break;
    // A run may have ended between the first two looks.
    const unused = (await publisher.withdraw(date, owner)) && !(await isBusy(parts, date));
    if (unused && (await publisher.withdraw(date, owner))) await context.snapshots.drop(date);
  }
  for await (const task of board.list({ before })) if (task.owner === owner && !isOpen(task)) await board.delete(task);
}

export async function doChore(parts: Parts, chore: Chore): Promise<void> {
  if (chore.kind === 'discard') await parts.publisher.discard(chore);
  else if (chore.kind === 'expire') await expire(parts, chore.owner, chore.before);
  else await parts.context.sources[chore.sourceAt]?.cuts?.release(chore.run);
}
