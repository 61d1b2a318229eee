import type { HostTransaction } from '../ledger/commands.ts';
import * as input from '../ledger/input.ts';
import { fromScaled } from '../ledger/quantity.ts';
import { inTray, TRAYS } from '../ledger/trays.ts';
import { storeOf } from '../routing/members.ts';
import { parseRecordKey } from '../store/keys.ts';
import type { LedgerStore, StoredRecord } from '../store/port.ts';
import { findRecord, storeTime } from '../store/reading.ts';
import {
  ARRIVAL_KIND,
  arrivalKey,
  hasShipped,
  inboundState,
  OUTBOUND_KIND,
  outboundKey,
  readInbound,
  readOutbound,
  shippedAs,
  type TransferName,
  toInboundLine,
  transferOf,
} from './records.ts';
import type { Transfer, TransferFilter, TransferLine } from './types.ts';

/** A transfer as its two ends have it. */
export async function findTransfer(
  store: LedgerStore,
  name: TransferName,
  transaction?: HostTransaction,
): Promise<Transfer | undefined> {
  const record = await findRecord(store, outboundKey(name), name.from, transaction);
  if (!record) return undefined;
  const outbound = readOutbound(record);
  const { to, createdAt, expectedAt } = outbound;
  const arrival =
    to !== null && hasShipped(outbound) && (await findRecord(store, arrivalKey(name, to), to, transaction));
  const inbound = arrival ? readInbound(arrival) : shippedAs(outbound);
  const rows = new Map(inbound.lines.map((row) => [row[0], row]));
  const lines = outbound.lines.map(
    ([item, prepared, shipped]): TransferLine => ({
      ...toInboundLine(rows.get(item) ?? [item, 0, 0], inbound.reason !== undefined),
      prepared: fromScaled(prepared),
      shipped: fromScaled(shipped),
    }),
  );
  const arrived = inboundState(inbound);
  const unshipped = outbound.state === 'prepared' || outbound.state === 'cancelled' ? outbound.state : undefined;
  const state = unshipped ?? (arrived === 'open' ? 'shipped' : arrived);
  const transfer: Transfer = { ...name, to, state, lines, createdAt, expectedAt };
  if (inbound.reason !== undefined) transfer.reason = inbound.reason;
  return transfer;
}

export function checkFilter<Filter extends { overdue?: boolean }>(
  filter: Filter,
  names: readonly (keyof Filter & string)[],
): void {
  input.flag(input.object(filter, 'The filter').overdue, 'overdue');
  for (const name of names) if (filter[name] !== undefined) input.name(filter[name], name);
}

/** Keeps those that are overdue by the clock of the location's store, or those that are not. */
export async function byOverdue<Row extends { expectedAt: number }>(
  store: LedgerStore,
  rows: Row[],
  overdue: boolean | undefined,
  locationOf: (row: Row) => string,
): Promise<Row[]> {
  if (overdue === undefined || !rows[0]) return rows;
  const now = await storeTime(store, locationOf(rows[0]));
  return rows.filter(({ expectedAt }) => expectedAt < now === overdue);
}

function matches(record: StoredRecord, filter: TransferFilter): boolean {
  const { kind, location } = parseRecordKey(record.key);
  if (kind !== OUTBOUND_KIND && kind !== ARRIVAL_KIND) return false;
  const { owner, from } = transferOf(record);
  const to = kind === ARRIVAL_KIND ? location : readOutbound(record).to;
  return (filter.owner ?? owner) === owner && (filter.from ?? from) === from && (filter.to ?? to) === to;
}

/** Reads the trays in the order that a transfer passes through them, so that one which moves on meanwhile is still met. */
export async function* openTransfers(store: LedgerStore, filter: TransferFilter): AsyncGenerator<Transfer[]> {
  checkFilter(filter, ['owner', 'from', 'to']);
  const met = new Set<string>();
  for (const tray of [TRAYS.prepared, TRAYS.unfinished, TRAYS.inTransit]) {
    const location = tray === TRAYS.inTransit ? filter.to : filter.from;
    const keeper = location === undefined ? store : storeOf(store, location);
    for await (const page of inTray(keeper, tray, { fresh: true })) {
      const names = page
        .filter((record) => matches(record, filter))
        .map(transferOf)
        .filter((name) => !met.has(outboundKey(name)));
      for (const name of names) met.add(outboundKey(name));
      const found = await Promise.all(names.map((name) => findTransfer(store, name)));
      const open = found.filter((one): one is Transfer => one?.state === 'prepared' || one?.state === 'shipped');
      yield await byOverdue(store, open, filter.overdue, ({ from }) => from);
    }
  }
}
