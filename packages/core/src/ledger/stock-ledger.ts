import { Kits } from '../kits/kits.ts';
import type { LedgerStore, Operation } from '../store/port.ts';
import type { Listener, Logger } from '../support/emitter.ts';
import { invalidInput } from '../support/errors.ts';
import { Announcer, type LowStock } from './announcer.ts';
import type { Answer } from './answers.ts';
import { differencesOf, examine } from './audit.ts';
import { Calls } from './calls.ts';
import type * as Commands from './commands.ts';
import type { CallOptions, HostTransaction } from './commands.ts';
import type { LedgerEvents } from './events.ts';
import { levelHistory, openHolds } from './history.ts';
import { toReservation } from './hold.ts';
import { type HoldStep, holdAddress, holdQuery } from './hold-operation.ts';
import * as holdRules from './hold-rules.ts';
import * as input from './input.ts';
import { Journal } from './journal.ts';
import { setPolicy } from './policy.ts';
import type { Outcome } from './posting.ts';
import { toEntryChange, toEntryHeading } from './present.ts';
import type * as Readings from './readings.ts';
import { rebuildLevels } from './rebuild.ts';
import { Runner } from './runner.ts';
import * as sales from './sale-operations.ts';
import { scanLevels } from './scan.ts';
import * as stock from './stock-operations.ts';

const HOLD_TTL_MS = 15 * 60 * 1000;

export interface LedgerOptions {
  store: LedgerStore;
  /** Told of failures that no caller is waiting for. */
  logger?: Logger;
  /** How long a hold lasts unless its command says otherwise. Default 15 minutes. */
  holdTtlMs?: number | null;
  /** Where `stock:low` is raised. */
  lowStock?: LowStock;
}

/** Holds, sells and counts stock without overselling. Refusals are answers; only misuse and outages throw. */
export class StockLedger {
  /** For the parts that are built on a ledger. Hosts have no need of it. */
  readonly store: LedgerStore;
  readonly journal: Journal;
  readonly kits: Kits;
  readonly #calls: Calls = new Calls();
  readonly #announcer: Announcer;
  readonly #runner: Runner;
  readonly #holdTtlMs: number | null;
  readonly #detach: () => Promise<void>;
  #closing: Promise<void> | undefined;

  constructor(options: LedgerOptions) {
    const { store, logger, holdTtlMs = HOLD_TTL_MS, lowStock } = input.object(options, 'The options');
    if (typeof store?.apply !== 'function') throw input.expected('store', 'a store such as memoryStore()', store);
    if (lowStock !== undefined && typeof lowStock !== 'function') input.quantity(lowStock, 'lowStock', '0 or above');
    this.store = store;
    this.#holdTtlMs = input.ttl(holdTtlMs, 'holdTtlMs');
    this.#announcer = new Announcer(store.journal, lowStock, logger);
    this.journal = new Journal(store, this.#calls, this.#announcer);
    this.#runner = new Runner(store, this.#announcer);
    this.kits = new Kits(store, this.#runner, this.#calls);
    this.#detach = store.attach(this.#announcer);
  }

  /** Goods in. */
  receive(command: Commands.ReceiveCommand, options?: CallOptions): Promise<Answer> {
    return this.#answer(stock.receive, command, options);
  }

  /** Holds all lines or none. */
  reserve(command: Commands.ReserveCommand, options?: CallOptions): Promise<Answer> {
    return this.#answer((given) => sales.reserve(given, this.#holdTtlMs), command, options);
  }

  /** The hold becomes these lines, or stays as it was. It keeps its expiry. */
  amend(command: Commands.AmendCommand, options?: CallOptions): Promise<Answer> {
    return this.#answerStep(holdRules.amend, command, options);
  }

  /** Sets when the hold expires. */
  extend(command: Commands.ExtendCommand, options?: CallOptions): Promise<Answer> {
    return this.#answerStep(holdRules.extend, command, options);
  }

  /** Sold and gone: leaves on hand and reserved. */
  commit(command: Commands.CommitCommand, options?: CallOptions): Promise<Answer> {
    return this.#answerStep(holdRules.commit, command, options);
  }

  /** Cancelled: available again. With a `location`, it also bars an id that has not been seen yet. */
  release(command: Commands.ReleaseCommand, options?: CallOptions): Promise<Answer> {
    return this.#answerStep(holdRules.release, command, options);
  }

  /** Back on hand, at most what was committed. */
  refund(command: Commands.RefundCommand, options?: CallOptions): Promise<Answer> {
    return this.#answerStep(holdRules.refund, command, options);
  }

  /** Sold at once, with no hold. */
  deduct(command: Commands.DeductCommand, options?: CallOptions): Promise<Answer> {
    return this.#answer(sales.deduct, command, options);
  }

  /** Adds signed quantities to on hand, which may not go below zero. */
  adjust(command: Commands.AdjustCommand, options?: CallOptions): Promise<Answer> {
    return this.#answer(stock.adjust, command, options);
  }

  /** Sets on hand to what is on the shelf. */
  count(command: Commands.CountCommand, options?: CallOptions): Promise<Answer> {
    return this.#answer(stock.count, command, options);
  }

  /** Moves stock that is not held to another grade, type or status. */
  move(command: Commands.MoveCommand, options?: CallOptions): Promise<Answer> {
    return this.#answer(stock.move, command, options);
  }

  /** Sets levels' safety stock and pre-sale allowance. Both stand until they are set again. */
  setPolicy(command: Commands.PolicyCommand, options?: CallOptions): Promise<Answer> {
    return this.#answer(setPolicy, command, options);
  }

  /** All 0 for a level never seen. A kit's is derived from its parts. */
  level(query: Readings.LevelQuery, options?: CallOptions): Promise<Readings.Level> {
    return this.#read(options, async (transaction) => {
      const [row] = await this.#runner.recipes.rows([input.level(query)], transaction);
      const { onHand, reserved, available, sellable, incoming, safety, allowance, version } = row as Readings.Level;
      return { onHand, reserved, available, sellable, incoming, safety, allowance, version };
    });
  }

  /** Up to 10,000 levels, in the order asked. */
  levels(queries: readonly Readings.LevelQuery[], options?: CallOptions): Promise<Readings.LevelRow[]> {
    return this.#read(options, async (transaction) => {
      if (Array.isArray(queries) && queries.length === 0) return [];
      const keys: string[] = [];
      input.each(queries, 'levels', (query) => keys.push(input.level(query)));
      return this.#runner.recipes.rows(keys, transaction);
    });
  }

  /** Every level that has been seen, of every owner unless the filter names one. */
  async *scan(filter: Readings.LevelFilter = {}): AsyncGenerator<Readings.LevelRow> {
    await this.#read(undefined, async () => {});
    for await (const page of this.#calls.iterate(() => scanLevels(this.store, filter))) {
      for (const row of page) yield row;
    }
  }

  reservation(query: Commands.ReservationQuery, options?: CallOptions): Promise<Readings.Reservation | undefined> {
    return this.#read(options, async (transaction) => {
      const [found, another] = await this.store.findRecords(holdQuery(holdAddress(query)), transaction);
      if (another) throw invalidInput('This reservation id is in use at several locations. Name the location.');
      return found && toReservation(found);
    });
  }

  /** The open holds that make up a level's `reserved`, newest first. */
  holds(query: Readings.LevelQuery): Promise<Readings.LevelHold[]> {
    return this.#read(undefined, () => openHolds(this.store.journal, input.level(query)));
  }

  /** Why a level is what it is, newest first. */
  async *history(query: Readings.LevelQuery): AsyncGenerator<Readings.HistoryEntry> {
    const key = await this.#read(undefined, async () => input.level(query));
    for await (const [posting, change] of this.#calls.iterate(() => levelHistory(this.store.journal, key))) {
      yield { ...toEntryHeading(posting), ...toEntryChange(change) };
    }
  }

  /** Checks, at one instant, that every level equals the sum of its journal and that `reserved` equals the open holds. */
  verify(): Promise<Readings.Verification> {
    return this.#calls.run(async () => {
      const { counts, suspects } = await this.store.audit(examine);
      const differences = suspects.flatMap(differencesOf);
      return { ok: differences.length === 0, ...counts, differences };
    });
  }

  /** Makes every level the sum of its journal again. Safe while selling goes on; each correction is journalled. */
  rebuild(): Promise<{ corrected: number }> {
    const apply = async (operation: Operation<boolean>): Promise<boolean> =>
      (await this.#runner.apply(operation)).decision.result;
    return this.#calls.run(async () => ({ corrected: await rebuildLevels(this.store, apply) }));
  }

  on<Name extends keyof LedgerEvents>(name: Name, listener: Listener<LedgerEvents[Name]>): this {
    this.#announcer.on(name, listener);
    return this;
  }

  off<Name extends keyof LedgerEvents>(name: Name, listener: Listener<LedgerEvents[Name]>): this {
    this.#announcer.off(name, listener);
    return this;
  }

  /** Refuses new calls and waits for those under way. The host's pool and clients stay open. */
  close(): Promise<void> {
    this.#closing ??= this.#calls
      .close()
      .then(() => this.#runner.expiry.stop())
      .then(this.#detach);
    return this.#closing;
  }

  #answer<Command>(
    plan: (command: Command) => Operation<Outcome>,
    command: Command,
    options: CallOptions | undefined,
  ): Promise<Answer> {
    return this.#calls.run(() => this.#runner.answer(plan(command), input.transaction(options)));
  }

  #answerStep<Command>(
    plan: (command: Command) => HoldStep,
    command: Command,
    options: CallOptions | undefined,
  ): Promise<Answer> {
    return this.#calls.run(() => this.#runner.answerStep(plan(command), input.transaction(options)));
  }

  #read<Result>(
    options: CallOptions | undefined,
    read: (transaction: HostTransaction | undefined) => Promise<Result>,
  ): Promise<Result> {
    return this.#calls.run(() => {
      const transaction = input.transaction(options);
      const sweeping = transaction ? undefined : this.#runner.expiry.beforeRead();
      return sweeping ? sweeping.then(() => read(transaction)) : read(transaction);
    });
  }
}

export function createLedger(options: LedgerOptions): StockLedger {
  return new StockLedger(options);
}
