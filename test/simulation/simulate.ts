import { messageOf } from '@kucun/core/adapter';
import { Callers } from './callers.ts';
import { check } from './checker/check.ts';
import type { Violation } from './checker/evidence.ts';
import { FAULTS } from './faults.ts';
import { type Copies, gatherCopies, gatherRecord, NO_COPIES } from './gather.ts';
import { BUSY_MS } from './plan.ts';
import type { Exchange } from './redis/server.ts';
import { type Replacement, takeOver } from './runtime/globals.ts';
import { Scheduler } from './runtime/scheduler.ts';
import { Stories } from './stories.ts';
import { type Tamper, World } from './world.ts';

/** For every caller to be answered, and for every process to close, once the faults have ended. */
const PATIENCE_MS = 30_000;
/** The copies are looked at after each of these, until all are right. */
const WAITS_MS = [100, 150, 250, 400, 800, 1600, 3200, 6400, 12_800];
const AFTER_CLOSE_MS = 1000;

export interface SimulationOptions {
  tamper?: Tamper;
  print?: (line: string) => void;
  onExchange?: (exchange: Exchange) => void;
}

export interface Outcome {
  readonly violations: readonly Violation[];
  readonly counts: Readonly<Record<string, number>>;
}

function within({ scheduler }: World, waitMs: number, work: Promise<unknown>): Promise<boolean> {
  return Promise.race([work.then(() => true), scheduler.sleep(waitMs).then(() => false)]);
}

/** Trade and faults together. Then the faults end, and it tells whether every story has come to its end. */
async function trade(world: World, stories: Stories): Promise<boolean> {
  const { scheduler, random, network, plan } = world;
  const repeat = (count: number, work: () => unknown): Promise<unknown>[] =>
    Array.from({ length: count }, () => scheduler.sleep(random.between(0, BUSY_MS)).then(work));
  world.startServing();
  await stories.openShops();
  Object.assign(network, { mishaps: plan.mishaps, mishapShare: plan.mishapShare });
  const underWay = Promise.all([
    ...repeat(plan.stories, () => stories.any()),
    ...repeat(plan.rush > 0 ? 1 : 0, () => stories.rush()),
    ...repeat(random.between(1, 2), () => stories.snapshot()),
    ...repeat(random.pick([0, 0, 1]), () => stories.script()),
    ...repeat(random.pick([0, 0, 2]), () => stories.reconcile()),
    ...repeat(plan.faults.length > 0 ? plan.faultCount : 0, () => FAULTS[random.pick(plan.faults)](world)),
  ]);
  underWay.catch(() => {});
  await scheduler.sleep(BUSY_MS + 200);
  network.mishapShare = 0;
  scheduler.trace('no more faults begin');
  const [hasEnded] = await Promise.all([
    within(world, PATIENCE_MS, underWay),
    scheduler.sleep(Math.max(0, network.quietAt - scheduler.now)),
  ]);
  return hasEnded;
}

async function tell(world: World, callers: Callers, intrusions: string[]): Promise<Violation[]> {
  const { scheduler, plan, hosts } = world;
  const stories = new Stories(world, callers);
  scheduler.trace(JSON.stringify(plan));
  await world.platform.open();
  const hasEnded = await trade(world, stories);
  async function judge(copies: Copies | undefined, hasClosed = false): Promise<Violation[]> {
    const { commands, sends } = callers;
    const conduct = hosts.map((host) => host.conduct);
    const told = { commands: [...commands], sends, conduct, intrusions, hasEnded, hasClosed, ...stories.notes };
    const terms = { platform: plan.platform, replayWindowMs: plan.replayWindowMs, now: scheduler.date };
    const read = copies ?? { ...NO_COPIES, snapshotRequests: [] };
    return check({ ...told, ...terms, ...(await gatherRecord(world)), ...read });
  }
  const unread = (error: unknown): Violation[] => [{ promise: 'Copies converge', detail: messageOf(error) }];
  let violations: Violation[] = [];
  for (const waitMs of WAITS_MS) {
    await scheduler.sleep(waitMs);
    // Reading the copies is the dear part, so it waits until the rest is right.
    violations = await judge(undefined);
    if (violations.length === 0) violations = await gatherCopies(world).then(judge, unread);
    if (violations.length === 0) break;
  }
  if (violations.length > 0) return violations;
  await within(world, PATIENCE_MS, Promise.all(world.serving.map((host) => host.close())));
  await scheduler.sleep(AFTER_CLOSE_MS);
  return (await judge(undefined, true)).filter(({ promise }) => promise !== 'Copies converge');
}

/** What is the host's alone. */
function watchers(intrusions: string[]): Replacement[] {
  const watch = (names: string[]): Record<string, unknown> =>
    Object.fromEntries(
      names.map((name) => [name, (first: unknown) => intrusions.push(`${name}() was called with ${first}`)]),
    );
  return [
    [console, watch(['log', 'info', 'warn', 'error', 'debug'])],
    [process, watch(['exit', 'on', 'once', 'emitWarning'])],
  ];
}

/** Runs one seed. Meanwhile the process's timers, clocks and random numbers are virtual, so nothing else may run in it. */
export async function simulate(seed: number, { tamper, print, onExchange }: SimulationOptions = {}): Promise<Outcome> {
  const scheduler = new Scheduler(seed, print);
  const world = new World(scheduler, tamper);
  const callers = new Callers(world);
  const intrusions: string[] = [];
  const unhandled = (error: unknown): unknown =>
    intrusions.push(`${scheduler.current.name} left a failure unhandled: ${(error as Error)?.stack ?? error}`);
  for (const { redis } of world.regions) redis.onExchange = onExchange;
  process.on('unhandledRejection', unhandled);
  const handBack = takeOver(scheduler, [...world.platform.replacements, ...watchers(intrusions)]);
  const violations = await scheduler
    .run(() => tell(world, callers, intrusions))
    .catch((error: unknown): Violation[] => [{ promise: 'The run', detail: (error as Error)?.stack ?? String(error) }]);
  handBack();
  scheduler.trace(`ends after ${scheduler.events} events, whose digest is ${(scheduler.digest >>> 0).toString(16)}`);
  process.off('unhandledRejection', unhandled);
  const entries = world.regions.reduce((sum, { database }) => sum + database.committed.length, 0);
  const totals = { 'commands sent': callers.sends.length, 'journal entries': entries, events: scheduler.events };
  return {
    violations,
    counts: { ...totals, 'virtual seconds': scheduler.now / 1000, ...world.network.faults },
  };
}
