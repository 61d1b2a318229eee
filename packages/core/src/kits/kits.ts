import { type Accepted, accepted } from '../ledger/answers.ts';
import type { Calls } from '../ledger/calls.ts';
import type { CommandContext, Line } from '../ledger/commands.ts';
import * as input from '../ledger/input.ts';
import { type Heading, posting } from '../ledger/posting.ts';
import type { Runner } from '../ledger/runner.ts';
import { membersOf } from '../routing/members.ts';
import { ownerPrefix, parseRecordKey } from '../store/keys.ts';
import type { Decision, LedgerStore, Operation, StoredRecord, View } from '../store/port.ts';
import { invalidInput } from '../support/errors.ts';
import { pages } from '../support/pages.ts';
import { allEnded } from '../support/waiting.ts';
import { KnownParts } from './known-parts.ts';
import { EVERYWHERE, KIT_KIND, type KitPart, type Recipe, recipeKey, recipeOf, toPartLine } from './recipe.ts';

const PARTS_MAX = 1000;
const PAGE_SIZE = 1000;

export interface KitQuery {
  sku: string;
  owner?: string;
}

export interface DefineKitCommand extends KitQuery, CommandContext {
  /** What one kit is made of: up to 1,000 lines of plain stock. */
  parts: readonly Line[];
}

export interface Kit {
  owner: string;
  sku: string;
  parts: Line[];
}

function headingOf(command: KitQuery & CommandContext): Heading {
  return {
    kind: KIT_KIND,
    id: input.id(input.object(command, 'The kit').sku, 'sku'),
    owner: input.owner(command.owner),
    location: EVERYWHERE,
    notes: input.notes(command, false),
  };
}

/** Stores what `next` makes of the recipe, if that is a later revision. The result is the recipe that stands. */
function revise(heading: Heading, next: (current: Recipe) => Recipe): Operation<Recipe> {
  const key = recipeKey(heading.owner, heading.id);
  return {
    location: EVERYWHERE,
    levels: [],
    records: [key],
    decide(view: View): Decision<Recipe> {
      const record = view.record(key);
      const current = recipeOf(record);
      const body = next(current);
      if (body[0] <= current[0]) return { result: current };
      const written = { key, version: (record?.version ?? 0) + 1, dueAt: null, body };
      return { result: body, posting: posting(heading, view, [], [written]) };
    },
  };
}

function toKits(records: readonly StoredRecord[]): Kit[] {
  const kits = records.map((record): Kit => {
    const { owner, id } = parseRecordKey(record.key);
    return { owner, sku: id, parts: recipeOf(record)[1].map(toPartLine) };
  });
  return kits.filter(({ parts }) => parts.length > 0);
}

/** SKUs that are made of parts. A recipe holds at all of its owner's locations; each change is a journal entry of kind `kit`. */
export class Kits {
  /** The first decides each revision, and the others keep a copy. */
  readonly #stores: readonly [LedgerStore, ...LedgerStore[]];
  readonly #runner: Runner;
  readonly #calls: Calls;
  readonly #knownParts: KnownParts = new KnownParts((owner) => this.#partsOf(owner));

  constructor(store: LedgerStore, runner: Runner, calls: Calls) {
    this.#stores = membersOf(store);
    this.#runner = runner;
    this.#calls = calls;
  }

  /** Sets a kit's recipe. Holds already made keep the recipe that they were made with. */
  define(command: DefineKitCommand): Promise<Accepted> {
    return this.#calls.run(async () => {
      const heading = headingOf(command);
      const parts = input.lines(command.parts, 'above 0', input.saleableItem, 'parts');
      if (parts.length > PARTS_MAX) throw input.expected('parts', `a list of 1 to ${PARTS_MAX}`, parts);
      const rows = parts.map(({ item, quantity }): KitPart => [item, quantity]);
      rows.sort(([left], [right]) => (left < right ? -1 : 1));
      const skus = rows.map((part) => toPartLine(part).sku);
      await allEnded([...skus.map((sku) => this.#checkPlain(heading, sku)), this.#checkNoPart(heading)]);
      return this.#write(heading, rows).finally(() => this.#knownParts.add(heading.owner, skus));
    });
  }

  /** The SKU is an ordinary one again. */
  remove(command: KitQuery & CommandContext): Promise<Accepted> {
    return this.#calls.run(() => this.#write(headingOf(command), []));
  }

  /** `undefined` if the SKU has no recipe. */
  get(query: KitQuery): Promise<Kit | undefined> {
    return this.#calls.run(() => {
      const { owner, id } = headingOf(query);
      return this.#find(owner, id);
    });
  }

  /** Every kit, of every owner unless one is named. */
  async *list(filter: { owner?: string } = {}): AsyncGenerator<Kit> {
    const { owner } = input.object(filter, 'The filter');
    const checked = owner === undefined ? undefined : input.name(owner, 'owner');
    for await (const page of this.#calls.iterate(() => this.#pages(checked))) yield* page;
  }

  async *#pages(owner: string | undefined): AsyncGenerator<Kit[]> {
    const prefix = `${KIT_KIND}|${owner === undefined ? '' : ownerPrefix(owner)}`;
    const read = (last: StoredRecord | undefined, limit: number): Promise<readonly StoredRecord[]> =>
      this.#fromAny((store) => store.scanRecords({ prefix, after: last?.key, limit }));
    for await (const page of pages(PAGE_SIZE, read)) yield toKits(page);
  }

  async #partsOf(owner: string): Promise<Set<string>> {
    const skus = new Set<string>();
    for await (const page of this.#pages(owner))
      for (const { sku } of page.flatMap(({ parts }) => parts)) skus.add(sku);
    return skus;
  }

  async #find(owner: string, sku: string): Promise<Kit | undefined> {
    const query = { key: recipeKey(owner, sku), location: EVERYWHERE };
    return toKits(await this.#fromAny((store) => store.findRecords(query)))[0];
  }

  #fromAny<Result>(read: (store: LedgerStore) => Promise<Result>): Promise<Result> {
    const [first, ...others] = this.#stores;
    return others.reduce((reading, store) => reading.catch(() => read(store)), read(first));
  }

  async #checkPlain({ owner, id }: Heading, sku: string): Promise<void> {
    if (sku !== id && !(await this.#find(owner, sku))) return;
    throw invalidInput(`The part ${JSON.stringify(sku)} is a kit. List its parts instead.`);
  }

  async #checkNoPart({ owner, id }: Heading): Promise<void> {
    if (!(await this.#knownParts.has(owner, id))) return;
    for await (const page of this.#pages(owner)) {
      const kit = page.find(({ parts }) => parts.some(({ sku }) => sku === id));
      if (!kit) continue;
      const [part, whole] = [JSON.stringify(id), JSON.stringify(kit.sku)];
      throw invalidInput(`${part} is a part of the kit ${whole}, so it cannot be a kit. Change that recipe first.`);
    }
  }

  async #write(heading: Heading, parts: readonly KitPart[]): Promise<Accepted> {
    const [first, ...others] = this.#stores;
    const next = (current: Recipe): Recipe =>
      JSON.stringify(current[1]) === JSON.stringify(parts) ? current : [current[0] + 1, parts];
    try {
      const { decision } = await this.#runner.applyOn(first, revise(heading, next));
      const copy = revise(heading, () => decision.result);
      await allEnded(others.map((store) => store.apply(copy)));
      return accepted(!decision.posting);
    } finally {
      this.#runner.recipes.forget();
    }
  }
}
