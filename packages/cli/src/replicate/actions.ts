import { once } from 'node:events';
import type { Logger, Replicator, SinkStatus } from '@kucun/core';
import { DAY_MS, input, invalidInput, messageOf } from '@kucun/core/adapter';
import { EXIT } from '../exit.ts';
import { catchSignals } from '../signals.ts';
import { counted, formatTable, formatTime, Progress, report } from '../terminal.ts';
import type { OrderName } from './command.ts';
import { type ReplicatorFlags, withReplicators } from './open.ts';

const LAGGING_MS = 30_000;
/** With --once, a run that makes no headway through this many faults gives up. */
const FAULTS_MAX = 5;

async function gathered<Row>(
  replicators: readonly Replicator[],
  rowsOf: (replicator: Replicator) => Promise<Row[]>,
): Promise<(Row & { replicator: string })[]> {
  const named = async (one: Replicator): Promise<(Row & { replicator: string })[]> =>
    (await rowsOf(one)).map((row) => ({ replicator: one.name, ...row }));
  return (await Promise.all(replicators.map(named))).flat();
}

function stateOf({ paused, active, work }: SinkStatus): string {
  const state = paused ? 'paused' : active ? 'running' : 'stopped';
  return [state, ...work.map(({ kind, rows }) => (rows ? `${kind} at ${counted(rows, 'row')}` : kind))].join(', ');
}

async function show(replicators: readonly Replicator[], flags: ReplicatorFlags): Promise<SinkStatus[]> {
  const all = await gathered(replicators, (one) => one.status({ sink: flags.sink }));
  const rows = all.map((status) => ({
    Replicator: status.replicator,
    Sink: status.sink,
    State: stateOf(status),
    'Lag, s': status.lagMs === undefined ? undefined : Math.round(status.lagMs / 100) / 10,
    Parked: status.parked,
  }));
  report(flags, all, formatTable(rows));
  return all;
}

/** Resolves if faults keep coming with no write between them. */
function watch(replicators: readonly Replicator[], logger: Logger, progress: Progress | undefined): Promise<unknown> {
  let faults = 0;
  return new Promise((stuck) => {
    for (const replicator of replicators) {
      replicator.on('alert', ({ message }) => logger.warn(`kucun: ${message}`));
      replicator.on('active', ({ sink }) => logger.info(`Replicating ${replicator.name} (${sink}).`));
      replicator.on('written', ({ rows }) => {
        faults = 0;
        progress?.advance(rows);
      });
      replicator.on('error', ({ during, error }) => {
        logger.error(`kucun: ${during} failed: ${messageOf(error)}`);
        if (++faults === FAULTS_MAX) stuck(error);
      });
    }
  });
}

export function run(flags: ReplicatorFlags & { once?: boolean }): Promise<void> {
  return withReplicators(flags, async (replicators, logger) => {
    if (flags.sink !== undefined)
      throw invalidInput('A replicator runs all its sinks. Use "pause --sink" to hold one.');
    const isPaused = flags.once && (await gathered(replicators, (one) => one.status())).some(({ paused }) => paused);
    if (isPaused) throw invalidInput('The replicator is paused, so it would never catch up. Resume it first.');
    const progress = flags.once ? new Progress('Rows') : undefined;
    const stuck = watch(replicators, logger, progress);
    const { signal, release } = catchSignals();
    try {
      for (const replicator of replicators) await replicator.start();
      if (!flags.once) return void (signal.aborted || (await once(signal, 'abort')));
      const caughtUp = Promise.all(replicators.map((one) => one.idle({ timeoutMs: DAY_MS, signal })));
      await Promise.race([caughtUp, stuck.then((error) => Promise.reject(error))]);
    } finally {
      release();
      progress?.end();
      await Promise.all(replicators.map((replicator) => replicator.stop()));
    }
    if ((await show(replicators, flags)).some(({ parked }) => parked > 0)) process.exitCode = EXIT.found;
  });
}

export function status(flags: ReplicatorFlags): Promise<void> {
  return withReplicators(flags, async (replicators) => {
    const needsCare = ({ active, parked, lagMs = 0 }: SinkStatus): boolean =>
      !active || parked > 0 || lagMs > LAGGING_MS;
    if ((await show(replicators, flags)).some(needsCare)) process.exitCode = EXIT.found;
  });
}

async function showParked(replicators: readonly Replicator[], flags: ReplicatorFlags): Promise<number> {
  const all = await gathered(replicators, (one) => one.parked({ sink: flags.sink }));
  const rows = all.map((row) => ({
    Time: formatTime(row.at),
    Sink: `${row.replicator} (${row.sink})`,
    Id: row.id,
    Cause: row.cause,
  }));
  report(flags, all, all.length > 0 ? formatTable(rows) : ['No row is parked.']);
  return all.length;
}

export function parked(flags: ReplicatorFlags): Promise<void> {
  return withReplicators(flags, async (replicators) => void (await showParked(replicators, flags)));
}

export function retry(ids: string[], flags: ReplicatorFlags): Promise<void> {
  return withReplicators(flags, async (replicators) => {
    const all = await gathered(replicators, (one) => one.status({ sink: flags.sink }));
    if (all.some(({ active, paused }) => !active || paused)) throw new Error('A retry needs a running replicator.');
    for (const one of replicators) await one.retry({ sink: flags.sink, ids: ids.length > 0 ? ids : undefined });
    if ((await showParked(replicators, flags)) > 0) process.exitCode = EXIT.found;
  });
}

export function rewind({
  position,
  time,
  ...flags
}: ReplicatorFlags & { position?: string; time?: string }): Promise<void> {
  input.optionalTime(time, '--time');
  return withReplicators(flags, async (replicators) => {
    for (const one of replicators) await one.rewind({ sink: flags.sink, position, time });
    await show(replicators, flags);
  });
}

export function order(name: OrderName, flags: ReplicatorFlags): Promise<void> {
  return withReplicators(flags, async (replicators) => {
    for (const replicator of replicators) await replicator[name]({ sink: flags.sink });
    await show(replicators, flags);
  });
}
