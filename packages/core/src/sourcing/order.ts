import { mayBeKit } from '../kits/recipe.ts';
import { accepted, type Refused, refused } from '../ledger/answers.ts';
import type { HostTransaction } from '../ledger/commands.ts';
import type { ScaledLine } from '../ledger/input.ts';
import type { Heading, Outcome } from '../ledger/posting.ts';
import { sellableOf } from '../ledger/quantity.ts';
import type { Runner } from '../ledger/runner.ts';
import { holdLines } from '../ledger/sale-operations.ts';
import { storeOf, transactionAt } from '../routing/members.ts';
import { itemOfLevel, locationPrefix, recordPrefix } from '../store/keys.ts';
import type { LedgerStore, LevelState, Operation, StoredLevel, StoredRecord } from '../store/port.ts';
import { findLockedRecord, findRecord, readLocked } from '../store/reading.ts';
import { isKucunError, KucunError, messageOf } from '../support/errors.ts';
import { allEnded } from '../support/waiting.ts';
import { Attempts, sourcedOf } from './attempts.ts';
import { holdAtHome, holdPart, PLAN_KIND, type Plan, planKey, readPlan, replayPart } from './plan.ts';
import type { Part, Shelf } from './shelf.ts';
import { allocate, toAllocation } from './strategies.ts';
import type { SourcingAnswer, SourcingStrategy } from './types.ts';

/** Beside one for each location, which rivals may empty in turn. */
const SPARE_ATTEMPTS = 20;

export interface CheckedOrder {
  /** At the first location. */
  readonly heading: Heading;
  readonly locations: readonly string[];
  readonly lines: readonly ScaledLine[];
  readonly strategy: SourcingStrategy;
  readonly ttlMs: number | null;
  readonly content: string;
  readonly transaction: HostTransaction | undefined;
}

/** One call of `sourcing.reserve`. It carries on from whatever an earlier call with its id has left. */
export class SourcingCall {
  readonly #store: LedgerStore;
  readonly #runner: Runner;
  readonly #order: CheckedOrder;
  readonly #attempts: Attempts;
  readonly #key: string;
  /** Where this call has tried to write. A transaction has locks there, and its snapshot may have misled it. */
  readonly #tried: Set<string> = new Set();

  constructor(store: LedgerStore, runner: Runner, order: CheckedOrder) {
    const { owner, id, location } = order.heading;
    this.#store = store;
    this.#runner = runner;
    this.#order = order;
    this.#attempts = new Attempts(runner, order.transaction);
    this.#key = planKey(owner, id, location);
  }

  async answer(): Promise<SourcingAnswer> {
    const { locations, strategy } = this.#order;
    for (let round = 0; round < locations.length + SPARE_ATTEMPTS; round++) {
      const plans = await this.#plans();
      const live = plans.find((record) => readPlan(record).state !== 'undone');
      const fresh = round === 0 && plans.length === 0 && typeof strategy === 'string';
      const answer = live
        ? await this.#carryOn(live)
        : ((fresh ? await this.#atHome() : undefined) ?? (await this.#attempt(plans)));
      if (answer) return answer;
    }
    throw new KucunError('UNAVAILABLE', 'Other orders kept taking the stock first. Nothing is held; send it again.');
  }

  /** A retry may list its locations in another order, so its plan may be at any of them. */
  async #plans(): Promise<StoredRecord[]> {
    const { heading, locations, transaction } = this.#order;
    // In a transaction, a look by prefix would lock a gap.
    if (transaction)
      return (await allEnded(locations.map((location) => this.#planAt(location)))).flatMap((plan) => plan ?? []);
    const prefix = recordPrefix(PLAN_KIND, heading.owner, heading.id);
    const stores = new Set(locations.map((location) => storeOf(this.#store, location)));
    return (await Promise.all(Array.from(stores, (store) => store.findRecords({ prefix })))).flat();
  }

  #planAt(location: string): Promise<StoredRecord | undefined> {
    const { heading, transaction } = this.#order;
    const key = planKey(heading.owner, heading.id, location);
    return transaction && location === heading.location && this.#tried.has(location)
      ? findLockedRecord(this.#store, key, location, transaction)
      : findRecord(this.#store, key, location, transaction);
  }

  #sale({ location, lines }: Part): Operation<Outcome> {
    return holdLines({ ...this.#order.heading, location }, lines, this.#order.ttlMs);
  }

  async #atHome(): Promise<SourcingAnswer | undefined> {
    const { heading, lines, content, transaction } = this.#order;
    const parts: [Part] = [{ location: heading.location, lines }];
    const operation = holdAtHome(this.#sale(parts[0]), this.#key, { state: 'held', content, attempt: 0, parts });
    const answer = await this.#runner.answer(operation, transaction);
    if (answer.ok) return { ...answer, holds: parts.map(toAllocation) };
    this.#tried.add(heading.location);
    return answer.reason === 'insufficient' || answer.reason === 'stale' ? undefined : answer;
  }

  async #attempt(undone: readonly StoredRecord[]): Promise<SourcingAnswer | undefined> {
    const { content, heading } = this.#order;
    const before = undone.find(({ key }) => key === this.#key);
    const parts = await this.#allocate();
    if (!Array.isArray(parts)) {
      // The stock may have gone to this very order, sent twice at once.
      const now = await this.#planAt(heading.location);
      return now?.version === before?.version ? parts : undefined;
    }
    const attempt = Math.max(0, ...undone.map((record) => readPlan(record).attempt)) + 1;
    const trying = (startedAt: number): Plan => ({ state: 'trying', content, attempt, startedAt, parts });
    this.#tried.add(heading.location);
    return this.#carryOn((await this.#attempts.write(this.#key, before, trying)).record);
  }

  async #allocate(): Promise<Part[] | Refused> {
    const { strategy, lines, locations } = this.#order;
    return allocate(strategy, await allEnded(locations.map((location) => this.#shelf(location))), lines);
  }

  async #shelf(location: string): Promise<Shelf> {
    const { heading, lines, transaction } = this.#order;
    const prefix = locationPrefix(heading.owner, location);
    const own = await this.#levels(
      location,
      lines.map(({ item }) => prefix + item),
    );
    const suspects = own.filter(({ key, level }) => mayBeKit(itemOfLevel(key), level));
    const recipes = await this.#runner.recipes.byItem(suspects, transaction);
    const partKeys = [...recipes.values()].flatMap(([, parts]) => parts.map(([item]) => prefix + item));
    const all = partKeys.length === 0 ? own : [...own, ...(await this.#levels(location, [...new Set(partKeys)]))];
    return { location, recipes, sellable: new Map(all.map(({ key, level }) => [itemOfLevel(key), sellableOf(level)])) };
  }

  /** No location is passed over because of a hold that is due. */
  async #levels(location: string, keys: readonly string[]): Promise<StoredLevel[]> {
    const { transaction } = this.#order;
    await this.#runner
      .expiryAt(location)
      .free(keys, transaction && (await transactionAt(this.#store, location, transaction)));
    const levels =
      transaction && this.#tried.has(location)
        ? await readLocked(this.#store, { location, levels: keys, records: [] }, transaction, (view) =>
            keys.map((key) => view.level(key)),
          )
        : await this.#store.levels(keys, transaction);
    return keys.map((key, index) => ({ key, level: levels[index] as LevelState }));
  }

  /** `undefined` if the order has to be planned again. */
  async #carryOn(record: StoredRecord): Promise<SourcingAnswer | undefined> {
    const { state, content } = readPlan(record);
    if (state === 'undone') return undefined;
    if (state === 'undoing') return this.#carryOn(await this.#attempts.undo(record));
    if (content !== this.#order.content) return refused('conflict');
    if (state === 'released') return refused('released');
    return state === 'held' ? this.#replay(readPlan(record)) : this.#take(record);
  }

  async #replay({ parts }: Plan): Promise<SourcingAnswer> {
    const answers = await allEnded(
      parts.map((part) => this.#runner.answer(replayPart(this.#sale(part)), this.#order.transaction)),
    );
    const refusals = answers.filter((answer) => !answer.ok);
    // As with one hold, a part that the host has released does not end the order.
    const ended =
      refusals.find(({ reason }) => reason !== 'released') ?? (refusals.length === parts.length && refusals[0]);
    return ended || { ...accepted(true), holds: parts.map(toAllocation) };
  }

  async #take(record: StoredRecord): Promise<SourcingAnswer | undefined> {
    const { parts } = readPlan(record);
    const sourced = sourcedOf(record);
    for (const location of sourced.locations) this.#tried.add(location);
    try {
      const answers = await allEnded(
        parts.map((part) => this.#runner.answer(holdPart(this.#sale(part), sourced), this.#order.transaction)),
      );
      const refusal = answers.find((answer) => !answer.ok);
      const { record: moved, moved: byUs } = await this.#attempts.move(record, refusal ? 'undoing' : 'held');
      if (byUs && !refusal) return { ...accepted(false), holds: parts.map(toAllocation) };
      const conflict = byUs && answers.some((answer) => !answer.ok && answer.reason === 'conflict');
      return (await this.#carryOn(moved)) ?? (conflict ? refused('conflict') : undefined);
    } catch (error) {
      throw await this.#halfDone(record, error);
    }
  }

  async #halfDone(record: StoredRecord, error: unknown): Promise<unknown> {
    if (isKucunError(error, 'TRANSACTION_ABORTED')) return error;
    if (isKucunError(error, 'INVALID_INPUT')) {
      await this.#attempts.undo((await this.#attempts.move(record, 'undoing')).record);
      return error;
    }
    const advice = 'Send the same id again. Otherwise an order that is only partly held is undone within seconds.';
    return new KucunError('OUTCOME_UNKNOWN', `Sourcing was cut short (${messageOf(error)}). ${advice}`, {
      cause: error,
    });
  }
}
