import { type Answer, refused } from '../ledger/answers.ts';
import type { Calls } from '../ledger/calls.ts';
import type { CallOptions, HostTransaction } from '../ledger/commands.ts';
import * as input from '../ledger/input.ts';
import type { Heading, Outcome } from '../ledger/posting.ts';
import type { EntryKind } from '../ledger/readings.ts';
import type { Errand } from '../ledger/relay.ts';
import type { Runner } from '../ledger/runner.ts';
import { transactionAt } from '../routing/members.ts';
import { findFirmly } from '../store/firm-read.ts';
import type { LedgerStore, Operation, StoredRecord } from '../store/port.ts';
import { findRecord } from '../store/reading.ts';
import { invalidInput } from '../support/errors.ts';
import * as inbound from './inbound.ts';
import { findTransfer, openTransfers } from './listing.ts';
import * as outbound from './outbound.ts';
import {
  arrivalKey,
  hasShipped,
  type Inbound,
  OUTBOUND_KIND,
  outboundKey,
  readOutbound,
  shippedAs,
  type TransferName,
  transferOf,
  writeInbound,
} from './records.ts';
import type * as Types from './types.ts';

function nameOf(query: Types.TransferQuery): TransferName {
  return {
    id: input.id(input.object(query, 'The command').id, 'id'),
    owner: input.owner(query.owner),
    from: input.name(query.from, 'from'),
  };
}

/** At the source. */
function headingOf(kind: EntryKind, command: Types.TransferCommand): Heading & TransferName {
  const { id, owner, from } = nameOf(command);
  return { kind, id, owner, from, location: from, notes: { ...input.notes(command, false), from } };
}

function atTarget({ kind, id, owner, notes }: Heading, to: string): Heading {
  return { kind, id, owner, location: to, notes: { ...notes, to } };
}

function consignmentOf(source: Heading & TransferName, to: string, goods: Inbound): inbound.Consignment {
  return { heading: atTarget(source, to), key: arrivalKey(source, to), items: inbound.itemsOf(goods) };
}

/** Shows a shipped transfer as incoming at its target. */
function delivery(shipped: StoredRecord): Operation<Outcome> {
  const sent = readOutbound(shipped);
  const goods = shippedAs(sent);
  const heading = headingOf('transfer-expect', transferOf(shipped));
  return inbound.expect(consignmentOf(heading, sent.to as string, goods), () => goods);
}

interface ArrivalStep {
  plan(goods: inbound.Consignment): Operation<Outcome>;
  /** No other step has come before it at the target, as a rule. */
  readonly usuallyFirst: boolean;
  /** The refusal before the goods are shipped. */
  readonly tooEarly: 'exceeds' | 'unshipped';
}

/** Moves goods between locations, which may be on different stores. Every step may be sent again. */
export class Transfers {
  readonly #store: LedgerStore;
  readonly #runner: Runner;
  readonly #calls: Calls;

  constructor(store: LedgerStore, runner: Runner, calls: Calls) {
    this.#store = store;
    this.#runner = runner;
    this.#calls = calls;
    runner.relay.serve(OUTBOUND_KIND, (record) => this.#errand(record));
  }

  /** Try: holds the lines at the source, until the transfer is shipped or cancelled. */
  prepare(command: Types.PrepareTransferCommand, options?: CallOptions): Promise<Answer> {
    return this.#calls.command('transfers.prepare', () => {
      const heading = headingOf('transfer-prepare', command);
      const to = input.name(command.to, 'to');
      if (to === heading.from) throw invalidInput('to must be another location than from.');
      // A target that the router cannot place would fail only once the goods had left.
      this.#store.routing?.storeOf(to);
      const lines = input.lines(command.lines, 'above 0');
      const expectedAt = input.optionalTime(command.expectedAt, 'expectedAt');
      const operation = outbound.prepare({ ...heading, notes: { ...heading.notes, to } }, to, lines, expectedAt);
      return this.#runner.answer(operation, input.transaction(options));
    });
  }

  /** Confirm: off the source's shelf, and `incoming` at the target as soon as that can be reached. */
  ship(command: Types.ShipTransferCommand, options?: CallOptions): Promise<Answer> {
    return this.#calls.command('transfers.ship', async () => {
      const heading = headingOf('transfer-ship', command);
      const loaded = command.lines === undefined ? undefined : input.lines(command.lines, 'above 0');
      const transaction = input.transaction(options);
      let record = await this.#outbound(heading, transaction);
      const decided = (latest: StoredRecord | undefined): void => {
        record = latest;
      };
      const answer = await this.#runner.answer(outbound.ship(heading, record, loaded, decided), transaction);
      // The host may yet roll back, so the relay delivers what it finds committed.
      if (answer.ok && !transaction && record && readOutbound(record).state === 'shipped') {
        await this.#runner.relay.hurry(record, this.#errand(record));
      }
      return answer;
    });
  }

  /** Frees what was prepared. It also succeeds before its `prepare`, which it then bars. */
  cancel(command: Types.TransferCommand, options?: CallOptions): Promise<Answer> {
    return this.#calls.command('transfers.cancel', async () => {
      const heading = headingOf('transfer-cancel', command);
      const transaction = input.transaction(options);
      return this.#runner.answer(outbound.cancel(heading, await this.#outbound(heading, transaction)), transaction);
    });
  }

  /** All or a part has arrived: from `incoming` to on hand. */
  receive(command: Types.ReceiveTransferCommand, options?: CallOptions): Promise<Answer> {
    return this.#calls.command('transfers.receive', async () => {
      const heading = headingOf('transfer-receive', command);
      const receipt = inbound.checkReceipt(command);
      const step: ArrivalStep = {
        plan: (goods) => inbound.receive(goods, receipt),
        usuallyFirst: receipt.name === '',
        tooEarly: 'exceeds',
      };
      return this.#arrive(heading, command.to, step, input.transaction(options));
    });
  }

  /** Writes off what has not arrived. */
  close(command: Types.CloseTransferCommand, options?: CallOptions): Promise<Answer> {
    return this.#calls.command('transfers.close', async () => {
      const heading = headingOf('transfer-close', command);
      input.id(command.reason, 'reason');
      const step: ArrivalStep = { plan: inbound.close, usuallyFirst: false, tooEarly: 'unshipped' };
      return this.#arrive(heading, command.to, step, input.transaction(options));
    });
  }

  /** `undefined` for a transfer never seen. */
  get(query: Types.TransferQuery): Promise<Types.Transfer | undefined> {
    return this.#calls.run(() => findTransfer(this.#store, nameOf(query)));
  }

  /** The open transfers: prepared, or shipped and not all accounted for. */
  async *list(filter: Types.TransferFilter = {}): AsyncGenerator<Types.Transfer> {
    for await (const page of this.#calls.iterate(() => openTransfers(this.#store, filter))) yield* page;
  }

  #outbound(name: TransferName, transaction: HostTransaction | undefined): Promise<StoredRecord | undefined> {
    return findRecord(this.#store, outboundKey(name), name.from, transaction);
  }

  #errand(shipped: StoredRecord): Errand {
    return {
      destination: readOutbound(shipped).to as string,
      run: () => this.#runner.apply(delivery(shipped)),
      afterwards: () => this.#runner.apply(outbound.confirmDelivery(shipped)),
    };
  }

  /** Takes a step at the transfer's target, and first brings it there if the relay has not yet, or the target has lost it. */
  async #arrive(
    heading: Heading & TransferName,
    to: string | undefined,
    step: ArrivalStep,
    transaction: HostTransaction | undefined,
  ): Promise<Answer> {
    const { plan, usuallyFirst, tooEarly } = step;
    if (to !== undefined) {
      const known = await findRecord(this.#store, arrivalKey(heading, input.name(to, 'to')), to, transaction);
      if (known) return this.#runner.answer(plan(inbound.consignmentFound(atTarget(heading, to), known)), transaction);
    }
    const atSource = transaction && (await transactionAt(this.#store, heading.from, transaction));
    const source = { key: outboundKey(heading), location: heading.from };
    const record = await findFirmly(this.#store, source, atSource, (found) => readOutbound(found).state !== 'prepared');
    if (!record) return refused('unknown');
    const sent = readOutbound(record);
    // The source may have lost a shipment that the target has.
    if (to === undefined && sent.to !== null && !hasShipped(sent))
      return this.#arrive(heading, sent.to, step, transaction);
    if (sent.to === null || sent.state === 'cancelled') return refused('released');
    if ((to ?? sent.to) !== sent.to) return refused('unknown');
    if (!hasShipped(sent)) return refused(tooEarly);
    const shipped = shippedAs(sent);
    const goods = consignmentOf(heading, sent.to, shipped);
    const operation = plan(usuallyFirst ? { ...goods, assumed: [writeInbound(goods.key, 1, shipped)] } : goods);
    const answer = await this.#runner.answer(operation, transaction);
    if (answer.ok || answer.reason !== 'unknown') return answer;
    await this.#runner.apply(delivery(record), transaction);
    return this.#runner.answer(operation, transaction);
  }
}
