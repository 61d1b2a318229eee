import { randomBytes, randomUUID } from 'node:crypto';
import pRetry from 'p-retry';
import { KucunError } from '../support/errors.ts';
import { within } from '../support/waiting.ts';
import type { Context } from './options.ts';
import { type RunName, runsOf, type Shown, type Snapshot } from './port.ts';
import type { Pass } from './task.ts';

const WHILE_CONTESTED = { retries: 100, minTimeout: 5, maxTimeout: 500, randomize: true };

export type Chore =
  | ({ kind: 'discard' } & RunName)
  | ({ kind: 'release' } & Pick<Pass, 'run' | 'sourceAt'>)
  | { kind: 'expire'; owner: string | null; before: string };

export function newRun(date: string): string {
  return `${date.replaceAll('-', '')}-${randomBytes(6).toString('hex')}`;
}

/** Without the owner's rows, from whichever run. */
function withoutOwner({ owners, all }: Shown, owner: string): Shown {
  return {
    owners: owners.filter((shown) => shown.owner !== owner),
    all: all && { run: all.run, except: [...new Set([...all.except, owner])] },
  };
}

function withRun(shown: Shown, { owner, run }: Snapshot, spared: ReadonlySet<string | null>): Shown {
  if (owner === null) {
    const owners = shown.owners.filter((one) => spared.has(one.owner));
    return { owners, all: { run, except: owners.map((one) => one.owner) } };
  }
  const { owners, all } = withoutOwner(shown, owner);
  return { owners: [...owners, { owner, run }], all };
}

/** Changes what readers see, and clears away what they no longer do. */
export class Publisher {
  readonly #context: Context;

  constructor(context: Context) {
    this.#context = context;
  }

  /**
   * `check` throws if the worker has been replaced. It runs between reading the manifest and swapping it, so a worker that
   * pauses after its check finds the stamp changed by whatever was published or discarded meanwhile, and checks again.
   * A snapshot of all owners leaves the runs of those in `spared`.
   */
  async publish(snapshot: Snapshot, spared: ReadonlySet<string | null>, check: () => Promise<void>): Promise<void> {
    await this.#context.snapshots.describe(snapshot);
    const found = await this.#change(snapshot.date, async (shown) => {
      await check();
      return runsOf(shown).includes(snapshot.run) ? undefined : withRun(shown, snapshot, spared);
    });
    if (!found) throw new KucunError('UNAVAILABLE', `The snapshots of ${snapshot.date} were removed meanwhile.`);
  }

  /** Puts a run in another's place, if that one is still shown. */
  async substitute(old: string, snapshot: Snapshot): Promise<void> {
    const renamed = <Entry extends { run: string }>(entry: Entry): Entry =>
      entry.run === old ? { ...entry, run: snapshot.run } : entry;
    await this.#context.snapshots.describe(snapshot);
    await this.#change(snapshot.date, ({ owners, all }) => ({ owners: owners.map(renamed), all: all && renamed(all) }));
  }

  /** Hides the run that was taken for this owner, or for all. Resolves to whether the day shows nothing now. */
  async withdraw(date: string, owner: string | null): Promise<boolean> {
    const shown = await this.#change(date, (before) => {
      const after = owner === null ? { ...before, all: null } : withoutOwner(before, owner);
      return runsOf(after).length < runsOf(before).length ? after : undefined;
    });
    return shown !== undefined && runsOf(shown).length === 0;
  }

  /** Leaves a run that is shown. The swap makes sure that no paused worker publishes it afterwards. */
  async discard(name: RunName): Promise<void> {
    const shown = await this.#change(name.date, (now) => (runsOf(now).includes(name.run) ? undefined : now));
    if (shown && !runsOf(shown).includes(name.run)) await this.#context.snapshots.discard(name);
  }

  discardLater({ date, run }: RunName): Promise<void> {
    return this.addChore({ kind: 'discard', date, run }, this.#context.keepReplacedMs);
  }

  /** Lets the source forget a cut, now or once it answers again. */
  async release({ run, sourceAt }: Pass): Promise<void> {
    const cuts = this.#context.sources[sourceAt]?.cuts;
    if (!cuts) return;
    await within(this.#context.queryTimeoutMs, cuts.release(run)).catch(() =>
      this.addChore({ kind: 'release', run, sourceAt }),
    );
  }

  /** For a pass that will not be published. */
  async abandon(date: string, pass: Pass | null | undefined): Promise<void> {
    if (pass) await Promise.all([this.release(pass), this.discardLater({ date, run: pass.run })]);
  }

  async addChore(payload: Chore, delayMs = 0): Promise<void> {
    const { tasks, name } = this.#context;
    await tasks.jobs.add({ queue: name, id: randomUUID(), payload, delayMs, tries: 50, keepMs: 0 });
  }

  /** Resolves to what is shown afterwards; undefined if the day is not open. */
  #change(
    date: string,
    change: (shown: Shown) => Shown | undefined | Promise<Shown | undefined>,
  ): Promise<Shown | undefined> {
    const { snapshots } = this.#context;
    const contested = new KucunError('UNAVAILABLE', `Others keep changing the snapshots of ${date}.`);
    const attempt = async (): Promise<Shown | undefined> => {
      const manifest = await snapshots.manifest(date);
      const next = manifest && (await change(manifest));
      if (!manifest || !next) return manifest;
      if (!(await snapshots.swap(date, manifest, next))) throw contested;
      // Rows that stay because of a crash here are hidden, and go with their day.
      const kept = new Set(runsOf(next));
      for (const run of runsOf(manifest)) if (!kept.has(run)) await this.discardLater({ date, run });
      return next;
    };
    return pRetry(attempt, { ...WHILE_CONTESTED, shouldRetry: ({ error }) => error === contested });
  }
}
