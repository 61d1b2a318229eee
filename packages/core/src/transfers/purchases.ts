import { type Answer, refused } from '../ledger/answers.ts';
import type { Calls } from '../ledger/calls.ts';
import type { CallOptions } from '../ledger/commands.ts';
import * as input from '../ledger/input.ts';
import { fingerprint, type Heading, headingOf, type Outcome } from '../ledger/posting.ts';
import { fromScaled } from '../ledger/quantity.ts';
import type { Runner } from '../ledger/runner.ts';
import { inTray, TRAYS } from '../ledger/trays.ts';
import { storeOf } from '../routing/members.ts';
import { findFirmly } from '../store/firm-read.ts';
import { parseRecordKey, recordKey } from '../store/keys.ts';
import type { LedgerStore, Operation, StoredRecord } from '../store/port.ts';
import { findRecord } from '../store/reading.ts';
import * as inbound from './inbound.ts';
import { byOverdue, checkFilter } from './listing.ts';
import {
  EXPECTED_WITHIN_MS,
  type Inbound,
  type InboundRow,
  inboundState,
  PURCHASE_KIND,
  readInbound,
  toInboundLine,
} from './records.ts';
import type * as Types from './types.ts';

function keyOf({ owner, id, location }: Heading): string {
  return recordKey(PURCHASE_KIND, owner, id, location);
}

function toPurchase(record: StoredRecord): Types.Purchase {
  const { id, owner, location } = parseRecordKey(record.key);
  const goods = readInbound(record);
  const { reason, order } = goods;
  const { createdAt, expectedAt } = order as NonNullable<Inbound['order']>;
  const lines = goods.lines.map((row) => ({
    ...toInboundLine(row, reason !== undefined),
    ordered: fromScaled(row[1]),
  }));
  const purchase: Types.Purchase = { id, owner, location, state: inboundState(goods), lines, createdAt, expectedAt };
  if (reason !== undefined) purchase.reason = reason;
  return purchase;
}

/** Goods ordered from outside: `incoming` until they are received or written off. */
export class Purchases {
  readonly #store: LedgerStore;
  readonly #runner: Runner;
  readonly #calls: Calls;

  constructor(store: LedgerStore, runner: Runner, calls: Calls) {
    this.#store = store;
    this.#runner = runner;
    this.#calls = calls;
  }

  /** Ordered from a supplier: `incoming` until it is received or closed. */
  expect(command: Types.ExpectPurchaseCommand, options?: CallOptions): Promise<Answer> {
    return this.#calls.command('purchases.expect', () => {
      const heading = headingOf('purchase-expect', command);
      const lines = input.lines(command.lines, 'above 0');
      const expectedAt = input.optionalTime(command.expectedAt, 'expectedAt');
      const content = fingerprint(heading.notes, lines);
      const inboundAt = (now: number): Inbound => ({
        lines: lines.map(({ item, quantity }): InboundRow => [item, quantity, 0]),
        order: { content, createdAt: now, expectedAt: expectedAt ?? now + EXPECTED_WITHIN_MS },
      });
      const goods = { heading, key: keyOf(heading), items: lines.map(({ item }) => item) };
      return this.#runner.answer(inbound.expect(goods, inboundAt), input.transaction(options));
    });
  }

  /** All or a part has arrived: from `incoming` to on hand. */
  receive(command: Types.ReceivePurchaseCommand, options?: CallOptions): Promise<Answer> {
    return this.#calls.command('purchases.receive', () => {
      const heading = headingOf('purchase-receive', command);
      const receipt = inbound.checkReceipt(command);
      return this.#answer(heading, (goods) => inbound.receive(goods, receipt), options);
    });
  }

  /** The rest will not come. */
  close(command: Types.ClosePurchaseCommand, options?: CallOptions): Promise<Answer> {
    return this.#calls.command('purchases.close', () => {
      const heading = headingOf('purchase-close', command);
      input.id(command.reason, 'reason');
      return this.#answer(heading, inbound.close, options);
    });
  }

  /** `undefined` for a purchase never seen. */
  get(query: Types.PurchaseQuery): Promise<Types.Purchase | undefined> {
    return this.#calls.run(async () => {
      const heading = headingOf('purchase-expect', query);
      const record = await findRecord(this.#store, keyOf(heading), heading.location);
      return record && toPurchase(record);
    });
  }

  /** The open purchases. */
  async *list(filter: Types.PurchaseFilter = {}): AsyncGenerator<Types.Purchase> {
    for await (const page of this.#calls.iterate(() => this.#open(filter))) yield* page;
  }

  async *#open(filter: Types.PurchaseFilter): AsyncGenerator<Types.Purchase[]> {
    checkFilter(filter, ['owner', 'location']);
    const store = filter.location === undefined ? this.#store : storeOf(this.#store, filter.location);
    const matches = ({ owner, location }: Types.Purchase): boolean =>
      (filter.owner ?? owner) === owner && (filter.location ?? location) === location;
    for await (const page of inTray(store, TRAYS.purchased, { fresh: true })) {
      yield await byOverdue(store, page.map(toPurchase).filter(matches), filter.overdue, ({ location }) => location);
    }
  }

  async #answer(
    heading: Heading,
    plan: (goods: inbound.Consignment) => Operation<Outcome>,
    options: CallOptions | undefined,
  ): Promise<Answer> {
    const transaction = input.transaction(options);
    const record = await findFirmly(this.#store, { key: keyOf(heading), location: heading.location }, transaction);
    if (!record) return refused('unknown');
    return this.#runner.answer(plan(inbound.consignmentFound(heading, record)), transaction);
  }
}
