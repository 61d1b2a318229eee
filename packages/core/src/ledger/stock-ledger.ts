import { Kits } from '../kits/kits.ts';
import { Sourcing } from '../sourcing/sourcing.ts';
import { count } from '../stocktake/count.ts';
import { locationOfLevel } from '../store/keys.ts';
import type { LedgerStore, Operation } from '../store/port.ts';
import type { Listener, Logger } from '../support/emitter.ts';
import { invalidInput } from '../support/errors.ts';
import { unconserved } from '../transfers/conservation.ts';
import { Purchases } from '../transfers/purchases.ts';
import { Transfers } from '../transfers/transfers.ts';
import { Announcer, type LowStock } from './announcer.ts';
import type { Answer } from './answers.ts';
import { differencesOf, examine } from './audit.ts';
import { Calls, type CommandObserver } from './calls.ts';
import type * as Commands from './commands.ts';
import type { CallOptions, HostTransaction } from './commands.ts';
import type { LedgerEvents } from './events.ts';
import { levelHistory, openHolds } from './history.ts';
import { isWithdrawn, toReservation } from './hold.ts';
import { type HoldStep, holdAddress, holdQuery } from './hold-operation.ts';
import * as holdRules from './hold-rules.ts';
import * as input from './input.ts';
import { Journal } from './journal.ts';
import { type LevelMovements, type LocationMovements, type MovementsQuery, movements } from './movements.ts';
import { setPolicy } from './policy.ts';
import type { Outcome } from './posting.ts';
import { pickLevel, toEntryChange, toEntryHeading } from './present.ts';
import type * as Readings from './readings.ts';
import { rebuildLevels } from './rebuild.ts';
import { Runner } from './runner.ts';
import * as sales from './sale-operations.ts';
import { scanLevels } from './scan.ts';
import * as stock from './stock-operations.ts';

const HOLD_TTL_MS = 15 * 60 * 1000;
const COMMIT_TOLERANCE = 0.1;

export interface LedgerOptions {
  store: LedgerStore;
  /** Told of failures that no caller is waiting for. */
  logger?: Logger;
  /** How long a hold lasts unless its command says otherwise. Default 15 minutes. */
  holdTtlMs?: number | null;
  /** By what share a final commit may exceed its hold, as weighed goods do. From 0 to 1; default 0.1. */
  commitTolerance?: number;
  /** Where `stock:low` is raised. */
  lowStock?: LowStock;
}

/** Holds, sells and counts stock without overselling. Refusals are answers; only misuse and outages throw. */
export class StockLedger {
  /** @internal For the parts that are built on a ledger. */
  readonly store: LedgerStore;
  /** @internal */
  readonly calls: Calls = new Calls();
  readonly journal: Journal;
  readonly kits: Kits;
  readonly transfers: Transfers;
  readonly purchases: Purchases;
  readonly sourcing: Sourcing;
  readonly #announcer: Announcer;
  readonly #runner: Runner;
  readonly #holdTtlMs: number | null;
  readonly #commitTolerance: number;
  readonly #detach: () => Promise<void>;
  #closing: Promise<void> | undefined;

  constructor(options: LedgerOptions) {
    const {
      store,
      logger,
      holdTtlMs = HOLD_TTL_MS,
      commitTolerance = COMMIT_TOLERANCE,
      lowStock,
    } = input.object(options, 'The options');
    input.part(store, 'store');
    if (lowStock !== undefined && typeof lowStock !== 'function') input.quantity(lowStock, 'lowStock', '0 or above');
    input.share(commitTolerance, 'commitTolerance');
    this.store = store;
    this.#commitTolerance = commitTolerance;
    this.#holdTtlMs = input.ttl(holdTtlMs, 'holdTtlMs');
    this.#announcer = new Announcer(store.journal, lowStock, logger);
    this.journal = new Journal(store, this.calls, this.#announcer);
    this.#runner = new Runner(store, this.#announcer);
    this.kits = new Kits(store, this.#runner, this.calls);
    this.transfers = new Transfers(store, this.#runner, this.calls);
    this.purchases = new Purchases(store, this.#runner, this.calls);
    this.sourcing = new Sourcing(store, this.#runner, this.calls, this.#holdTtlMs);
    this.#detach = store.attach(this.#announcer);
  }

  /** Goods in. */
  receive(command: Commands.ReceiveCommand, options?: CallOptions): Promise<Answer> {
    return this.#answer('receive', stock.receive, command, options);
  }

  /** Holds all lines or none. */
  reserve(command: Commands.ReserveCommand, options?: CallOptions): Promise<Answer> {
    return this.#answer('reserve', (given) => sales.reserve(given, this.#holdTtlMs), command, options);
  }

  /** The hold becomes these lines, or stays as it was. It keeps its expiry. */
  amend(command: Commands.AmendCommand, options?: CallOptions): Promise<Answer> {
    return this.#answerStep('amend', holdRules.amend, command, options);
  }

  /** Sets when the hold expires. */
  extend(command: Commands.ExtendCommand, options?: CallOptions): Promise<Answer> {
    return this.#answerStep('extend', holdRules.extend, command, options);
  }

  /** Sold and gone: leaves on hand and reserved. */
  commit(command: Commands.CommitCommand, options?: CallOptions): Promise<Answer> {
    return this.#answerStep('commit', (given) => holdRules.commit(given, this.#commitTolerance), command, options);
  }

  /** Cancelled: available again. With a `location`, it also bars an id that has not been seen yet. */
  release(command: Commands.ReleaseCommand, options?: CallOptions): Promise<Answer> {
    return this.#answerStep('release', holdRules.release, command, options);
  }

  /** Back on hand, at most what was committed. */
  refund(command: Commands.RefundCommand, options?: CallOptions): Promise<Answer> {
    return this.#answerStep('refund', holdRules.refund, command, options);
  }

  /** Sold at once, with no hold. */
  deduct(command: Commands.DeductCommand, options?: CallOptions): Promise<Answer> {
    return this.#answer('deduct', sales.deduct, command, options);
  }

  /** Adds signed quantities to on hand, which may not go below zero. */
  adjust(command: Commands.AdjustCommand, options?: CallOptions): Promise<Answer> {
    return this.#answer('adjust', stock.adjust, command, options);
  }

  /** Sets on hand to what is on the shelf. */
  count(command: Commands.CountCommand, options?: CallOptions): Promise<Answer> {
    return this.calls.command('count', () => {
      const [operation, transaction] = [count(command), input.transaction(options)];
      // It reads the journal, which does not show what the transaction has written.
      if (transaction && command.countedAt !== undefined)
        throw invalidInput('A count with countedAt cannot join a transaction.');
      return this.#runner.answer(operation, transaction);
    });
  }

  /** Moves stock that is not held to another grade, type or status. */
  move(command: Commands.MoveCommand, options?: CallOptions): Promise<Answer> {
    return this.#answer('move', stock.move, command, options);
  }

  /** Sets levels' safety stock and pre-sale allowance. Both stand until they are set again. */
  setPolicy(command: Commands.PolicyCommand, options?: CallOptions): Promise<Answer> {
    return this.#answer('setPolicy', setPolicy, command, options);
  }

  /** All 0 for a level never seen. A kit's is derived from its parts. */
  level(query: Readings.LevelQuery, options?: CallOptions): Promise<Readings.Level> {
    return this.#read(
      options,
      () => [input.level(query)],
      async (keys, transaction) => {
        const [row] = await this.#runner.recipes.rows(keys, transaction);
        return pickLevel(row as Readings.Level);
      },
    );
  }

  /** Up to 10,000 levels, in the order asked. */
  levels(queries: readonly Readings.LevelQuery[], options?: CallOptions): Promise<Readings.LevelRow[]> {
    const keysOf = (): string[] => {
      const keys: string[] = [];
      if (!Array.isArray(queries) || queries.length > 0)
        input.each(queries, 'levels', (query) => keys.push(input.level(query)));
      return keys;
    };
    return this.#read(options, keysOf, async (keys, transaction) =>
      keys.length === 0 ? [] : this.#runner.recipes.rows(keys, transaction),
    );
  }

  /** Every stored level, of every owner unless the filter names one. Kits are not derived, so sums count no part twice. */
  async *scan(filter: Readings.LevelFilter = {}): AsyncGenerator<Readings.LevelRow> {
    await this.calls.run(async () => this.#beforeReadAt(input.object(filter, 'The filter').location));
    for await (const page of this.calls.iterate(() => scanLevels(this.store, filter))) {
      for (const row of page) yield row;
    }
  }

  /** `undefined` for an id never seen. Throws `INVALID_INPUT` if several locations have the id and none is named. */
  reservation(query: Commands.ReservationQuery, options?: CallOptions): Promise<Readings.Reservation | undefined> {
    return this.calls.run(async () => {
      const [address, transaction] = [holdAddress(query), input.transaction(options)];
      if (!transaction) await this.#beforeReadAt(address.location);
      const records = await this.store.findRecords(holdQuery(address), transaction);
      const [found, another] = records.filter((record) => !isWithdrawn(record));
      if (another) throw invalidInput('This reservation id is in use at several locations. Name the location.');
      return found && toReservation(found);
    });
  }

  /** The open holds that make up a level's `reserved`, newest first. */
  holds(query: Readings.LevelQuery): Promise<Readings.LevelHold[]> {
    return this.#read(
      undefined,
      () => [input.level(query)],
      ([key = '']) => openHolds(this.store.journal, key),
    );
  }

  /** Why a level is what it is, newest first. */
  async *history(query: Readings.LevelQuery): AsyncGenerator<Readings.HistoryEntry> {
    const key = await this.#read(
      undefined,
      () => [input.level(query)],
      async ([key = '']) => key,
    );
    for await (const [posting, change] of this.calls.iterate(() => levelHistory(this.store.journal, key))) {
      yield { ...toEntryHeading(posting), ...toEntryChange(change) };
    }
  }

  /** A period's opening, totals by kind and reason, and closing. It reads the levels, and the journal from `from` on. */
  movements(query: MovementsQuery & { by?: 'level' }): Promise<LevelMovements[]>;
  movements(query: MovementsQuery & { by: 'location' }): Promise<LocationMovements[]>;
  movements(query: MovementsQuery & { by?: 'level' | 'location' }): Promise<LocationMovements[]> {
    return this.calls.run(() => movements(this.store, query));
  }

  /** Checks that every level equals the sum of its journal, that `reserved` and `incoming` equal what is open, and that each transfer's two ends agree. */
  verify(): Promise<Readings.Verification> {
    return this.calls.run(async () => {
      const { counts, suspects } = await this.store.audit(examine);
      const differences = [...suspects.flatMap(differencesOf), ...(await unconserved(this.store))];
      return { ok: differences.length === 0, ...counts, differences };
    });
  }

  /** Makes every level the sum of its journal again. Safe while selling goes on; each correction is journalled. */
  rebuild(): Promise<{ corrected: number }> {
    const apply = async (operation: Operation<boolean>): Promise<boolean> =>
      (await this.#runner.apply(operation)).decision.result;
    return this.calls.run(async () => ({ corrected: await rebuildLevels(this.store, apply) }));
  }

  /** A listener that throws undoes nothing; its error goes to `error` and the logger. */
  on<Name extends keyof LedgerEvents>(name: Name, listener: Listener<LedgerEvents[Name]>): this {
    this.#announcer.on(name, listener);
    return this;
  }

  off<Name extends keyof LedgerEvents>(name: Name, listener: Listener<LedgerEvents[Name]>): this {
    this.#announcer.off(name, listener);
    return this;
  }

  /** Watches every command, for metrics and traces. The function returned ends that. */
  observe(observer: CommandObserver): () => void {
    this.calls.observers.add(observer);
    return (): void => void this.calls.observers.delete(observer);
  }

  /** Refuses new calls and waits for those under way. The host's pool and clients stay open. */
  close(): Promise<void> {
    this.#closing ??= this.calls
      .close()
      .then(() => this.#runner.stop())
      .then(this.#detach);
    return this.#closing;
  }

  #answer<Command>(
    name: string,
    plan: (command: Command) => Operation<Outcome>,
    command: Command,
    options: CallOptions | undefined,
  ): Promise<Answer> {
    return this.calls.command(name, () =>
      this.#runner.answer(plan(command), input.transaction(options), (command as Commands.SaleCommand).force),
    );
  }

  #answerStep<Command>(
    name: string,
    plan: (command: Command) => HoldStep,
    command: Command,
    options: CallOptions | undefined,
  ): Promise<Answer> {
    return this.calls.command(name, () => this.#runner.answerStep(plan(command), input.transaction(options)));
  }

  #read<Result>(
    options: CallOptions | undefined,
    keysOf: () => string[],
    read: (keys: string[], transaction: HostTransaction | undefined) => Promise<Result>,
  ): Promise<Result> {
    return this.calls.run(() => {
      const [transaction, keys] = [input.transaction(options), keysOf()];
      const sweeping = transaction ? undefined : this.#runner.beforeRead(() => keys.map(locationOfLevel));
      return sweeping ? sweeping.then(() => read(keys, transaction)) : read(keys, transaction);
    });
  }

  #beforeReadAt(location: string | undefined): Promise<unknown> | undefined {
    return this.#runner.beforeRead(location === undefined ? undefined : () => [input.name(location, 'location')]);
  }
}

/** A ledger on a store. It expires holds by itself, and keeps no process alive. `close()` it before the store's pool. */
export function createLedger(options: LedgerOptions): StockLedger {
  return new StockLedger(options);
}
