import { invalidInput } from '../support/errors.ts';
import { chunks } from '../support/pages.ts';
import { belonging, deletion, type Entry, entriesOf, fieldsFor } from './entries.ts';
import type { Lane } from './lane.ts';
import type { Outbox, Outlet } from './outbox.ts';
import type { Errand } from './records.ts';
import type { SinkDraft } from './sink.ts';
import type { Change, ChangeBatch, SourceSession } from './source.ts';
import type { Stream } from './stream.ts';

const PAGE_SIZE = 1000;
const SAVE_EVERY_MS = 1000;

/** What the active process has open for one sink. */
export interface Line {
  readonly lane: Lane;
  readonly session: SourceSession;
  readonly stream: Stream;
  readonly outbox: Outbox;
  readonly outlet: Outlet;
}

type Of<Kind> = Extract<Errand, { kind: Kind }>;

/** Carries out one order beside the stream. Each can be killed and taken up again. */
export class ErrandRunner {
  readonly #line: Line;
  readonly #signal: AbortSignal;
  readonly #save: (errand: Errand) => Promise<void>;
  #savedAt: number = performance.now();

  constructor(line: Line, signal: AbortSignal, save: (errand: Errand) => Promise<void>) {
    this.#line = line;
    this.#signal = signal;
    this.#save = save;
  }

  async run(errand: Errand): Promise<void> {
    await this.#line.stream.caughtUp(this.#signal);
    if (errand.kind === 'copy') await this.#copy(errand);
    else if (errand.kind === 'rewind') await this.#rewind(errand);
    else if (errand.kind === 'rebuild') await this.#rebuild();
    else await this.#refresh(errand.ids);
    await this.#delivered();
  }

  async #delivered(): Promise<void> {
    await this.#line.outbox.flushed(this.#signal);
    await this.#line.outlet.arrived(this.#signal);
  }

  async #saveIfDue(errand: Errand): Promise<void> {
    if (performance.now() - this.#savedAt < SAVE_EVERY_MS) return;
    await this.#line.outbox.flushed(this.#signal);
    await this.#save(errand);
    this.#savedAt = performance.now();
  }

  async #copy(errand: Of<'copy'>): Promise<void> {
    const { lane, session, stream } = this.#line;
    if (!errand.swept) await this.#sweep();
    let { cursor, rows = 0 } = errand;
    const nextPage = async (): Promise<Entry[]> => {
      const page = await session.scan(cursor, lane.route.keepMoved);
      cursor = page.cursor;
      rows += page.rows.length;
      return belonging(lane.route, page.rows);
    };
    for (await stream.read(nextPage, this.#signal); cursor !== undefined; await stream.read(nextPage, this.#signal)) {
      await this.#saveIfDue({ ...errand, swept: true, cursor, rows });
    }
  }

  /** Deletes what the source does not have. */
  async #sweep(): Promise<void> {
    const { lane, stream } = this.#line;
    await this.#delivered();
    await lane.parking.forgetUnlisted();
    const parked = await lane.parking.ids();
    const sweep = (ids: readonly string[]): Promise<void> =>
      stream.read(async () => this.#deletions((await this.#look(ids)).absent), this.#signal);
    if (parked.length > 0) await sweep(parked);
    for await (const ids of lane.route.sink.ids()) await sweep(ids);
  }

  async #look(ids: readonly string[]): Promise<{ present: Entry[]; absent: string[] }> {
    const { lane, session } = this.#line;
    const present = belonging(lane.route, await session.fetch(ids, lane.route.keepMoved));
    const found = new Set(present.map(({ id }) => id));
    return { present, absent: ids.filter((id) => !found.has(id)) };
  }

  /** A row that has moved is absent too, and only the sink knows of that. */
  async #deletions(absent: readonly string[]): Promise<Entry[]> {
    const { sink, keepMoved } = this.#line.lane.route;
    if (!keepMoved || absent.length === 0) return absent.map(deletion);
    await this.#delivered();
    const moved = new Set((await sink.get(absent)).flatMap(({ id, moved }) => (moved ? id : [])));
    return absent.filter((id) => !moved.has(id)).map(deletion);
  }

  async #refresh(ids: readonly string[]): Promise<void> {
    if (ids.length === 0) return;
    await this.#line.stream.read(async () => {
      const { present, absent } = await this.#look(ids);
      return [...present, ...(await this.#deletions(absent))];
    }, this.#signal);
  }

  /** The log only names the rows. Their values are read now, so that no old one shows while it catches up. */
  async #rewind(errand: Of<'rewind'>): Promise<void> {
    const { lane, session } = this.#line;
    const copy = async (): Promise<void> => void (await lane.records.order({ kind: 'copy', needed: errand.needed }));
    if (!(await session.canFollow(errand.position))) return copy();
    for await (const { changes, position, outdated } of this.#log(errand.position, await session.head())) {
      if (outdated !== undefined) return copy();
      for (const some of chunks(changes, PAGE_SIZE)) await this.#resend(some);
      if (position !== undefined) await this.#saveIfDue({ ...errand, position });
    }
  }

  async #resend(changes: readonly Change[]): Promise<void> {
    const last = new Map(entriesOf(this.#line.lane.route, changes).map((entry) => [entry.id, entry]));
    if (last.size === 0) return;
    await this.#line.stream.read(async () => {
      const { present, absent } = await this.#look([...last.keys()]);
      // An absent row that was last written has its end further on in the log.
      const ends = absent.map((id) => last.get(id) as Entry);
      const deleted = await this.#deletions(ends.flatMap(({ id, row }) => (row ? [] : id)));
      return [...present, ...deleted, ...ends.filter(({ moved }) => moved)];
    }, this.#signal);
  }

  async *#log(from: string, to: string): AsyncGenerator<ChangeBatch> {
    const { session } = this.#line;
    if (session.covers(from, to)) return;
    for await (const batch of session.follow(from, this.#signal)) {
      yield batch;
      if (batch.position !== undefined && session.covers(batch.position, to)) return;
    }
    this.#signal.throwIfAborted();
  }

  /** The stream keeps the old sink fresh meanwhile. What it writes there after the draft's last change is sent again. */
  async #rebuild(): Promise<void> {
    const { lane, session, outbox } = this.#line;
    // The stream's later writes have higher versions, and so win over the draft's.
    const { version } = outbox;
    await this.#line.stream.read(async () => [], this.#signal);
    let position = await session.head();
    await this.#delivered();
    const draft = await lane.route.sink.draft?.(fieldsFor(lane.route, session.fields));
    if (!draft) throw invalidInput('This sink cannot be rebuilt.');
    await lane.parking.forgetUnlisted();
    for (let cursor: string | undefined, more = true; more; more = cursor !== undefined) {
      const page = await session.scan(cursor, lane.route.keepMoved);
      await this.#fill(draft, belonging(lane.route, page.rows), version);
      cursor = page.cursor;
    }
    // The second round takes what came during the first.
    for (let round = 0; round < 2; round++) position = await this.#catchUp(draft, position, version);
    this.#signal.throwIfAborted();
    await draft.publish();
    const rest: Of<'rewind'> = { kind: 'rewind', needed: false, position };
    // At once: the swap may itself fail a write and end the run, which would then rebuild again and again.
    await this.#save(rest);
    await this.#rewind(rest);
    // What the old sink rejected meanwhile has a higher version than the draft's write, which so did not clear it.
    await this.#refresh(await lane.parking.ids());
  }

  async #catchUp(draft: SinkDraft, from: string, version: number): Promise<string> {
    const { lane, session } = this.#line;
    const to = await session.head();
    for await (const { changes, outdated } of this.#log(from, to)) {
      if (outdated !== undefined) throw new Error(`The rebuild starts again, because ${outdated}.`);
      await this.#fill(draft, entriesOf(lane.route, changes), version);
    }
    return to;
  }

  async #fill(draft: SinkDraft, entries: readonly Entry[], version: number): Promise<void> {
    const last = new Map(entries.map((entry) => [entry.id, { ...entry, version }]));
    for (const some of chunks([...last.values()], PAGE_SIZE)) await this.#line.lane.write(some, draft);
    this.#signal.throwIfAborted();
  }
}
