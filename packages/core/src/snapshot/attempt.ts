import { DAY_MS } from '../support/clock.ts';
import { isKucunError } from '../support/errors.ts';
import type { HeldTask } from './board.ts';
import type { Parts } from './parts.ts';
import { pipe } from './pipeline.ts';
import { isOccurrence, scheduledOwners } from './plans.ts';
import type { RunName } from './port.ts';
import { newRun } from './publisher.ts';
import { querying, requestOf, SourceFailed } from './querying.ts';
import { NO_ROWS, rowCount, type Tally, totalsOf } from './rows.ts';
import type { SnapshotSource, SourceRequest } from './source.ts';
import { type Pass, presentTask, titleOf } from './task.ts';
import { validate } from './validation.ts';

/** One worker's try at a task: from a source, through validation, to readers. */
export class Attempt {
  readonly #parts: Parts;
  readonly #task: HeldTask;
  readonly #signal: AbortSignal;

  constructor(parts: Parts, task: HeldTask, signal: AbortSignal) {
    this.#parts = parts;
    this.#task = task;
    this.#signal = signal;
  }

  /** `SourceFailed` if every source has. */
  async run(): Promise<void> {
    const { sources, snapshots, emit, warn } = this.#parts.context;
    const { row } = this.#task;
    await snapshots.open(row.date);
    // Without a cut a second reading differs from the first, so the old worker's late writes must land in another run.
    let resumed = row.pass?.cut ? row.pass : undefined;
    for (let sourceAt = resumed?.sourceAt ?? 0; ; sourceAt++, resumed = undefined) {
      const [source, next] = sources.slice(sourceAt) as [SnapshotSource, SnapshotSource?];
      try {
        return await this.#take(source, resumed ?? (await this.#begin(source, sourceAt)));
      } catch (error) {
        if (isKucunError(error, 'JOURNAL_REWOUND') && row.pass) row.pass.cut = null;
        if (!(error instanceof SourceFailed) || !next || this.#signal.aborted) throw error;
        warn(` ${titleOf(row)} falls back from ${source.name} to ${next.name}: ${error.message}`);
        emit('fallback', { from: source.name, to: next.name, error: error.cause, task: presentTask(row) });
      }
    }
  }

  async #begin({ name, cuts }: SnapshotSource, sourceAt: number): Promise<Pass> {
    const { context, publisher } = this.#parts;
    const { row } = this.#task;
    const now = await context.tasks.now();
    if (!cuts && Math.abs(now - (row.askedFor ?? now)) >= DAY_MS) {
      throw new SourceFailed(
        new Error(`the source ${name} has only the present stock, and the instant is a day or more away`),
      );
    }
    const counters = { expected: null, read: NO_ROWS, written: NO_ROWS, checkpoint: null };
    const pass: Pass = { run: newRun(row.date), sourceAt, source: name, at: now, cut: null, ...counters };
    await publisher.abandon(row.date, row.pass);
    row.pass = pass;
    // Before the cut is pinned, so that whoever takes over knows what to release.
    await this.#task.save();
    if (!cuts) return pass;
    pass.cut = await cuts.pin({ run: pass.run, at: row.askedFor, now, query: querying(context, this.#signal) });
    pass.at = row.askedFor ?? now;
    await this.#task.save();
    return pass;
  }

  async #take(source: SnapshotSource, pass: Pass): Promise<void> {
    const { context, publisher } = this.#parts;
    const { date, owner, locations } = this.#task.row;
    const { run, cut, at } = pass;
    const request = requestOf(context, { owner, locations, cut }, this.#signal);
    pass.expected ??= await source.tally(request);
    this.#announce();
    await this.#copy(source, request, pass);
    const stored = await context.snapshots.tally({ date, run });
    pass.written = stored;
    const tallies = { stored, read: pass.read, source: cut ? pass.expected : await source.tally(request) };
    validate(tallies, cut ? 0 : context.tolerance);
    const snapshot = {
      date,
      run,
      owner,
      locations,
      source: source.name,
      exact: cut !== null,
      cut,
      at,
      ...totalsOf(stored),
    };
    await publisher.publish(snapshot, await this.#spared(), () => this.#task.save());
  }

  /** The schedule for all must not replace what an owner's own has taken, at its own instant and for its own retention. */
  async #spared(): Promise<Set<string | null>> {
    const { plans } = this.#parts;
    const { owner, askedFor } = this.#task.row;
    return owner === null && isOccurrence(await plans.get(), askedFor) ? scheduledOwners(plans.list()) : new Set();
  }

  async #copy(source: SnapshotSource, request: SourceRequest, pass: Pass): Promise<void> {
    const { context, route, plans } = this.#parts;
    const name: RunName = { date: this.#task.row.date, run: pass.run };
    const nameSellers = await plans.sellerNamer(request.owner);
    pass.read = await pipe(source.pages(request, pass.checkpoint?.cursor), {
      writeConcurrency: context.writeConcurrency,
      before: pass.checkpoint?.tally ?? NO_ROWS,
      write: (rows, read) => {
        nameSellers(rows);
        pass.read = read;
        return route ? route.send(name, rows, this.#signal) : context.snapshots.write(name, rows, this.#signal);
      },
      onWritten: (checkpoint) => {
        pass.checkpoint = checkpoint;
        this.#announce(route ? undefined : checkpoint.tally);
      },
    });
    await route?.drain(name, rowCount(pass.read), this.#signal, (written) => this.#announce(written));
  }

  #announce(written?: Tally): void {
    const { row } = this.#task;
    if (written && row.pass) row.pass.written = written;
    this.#parts.context.emit('progress', presentTask(row));
  }
}
