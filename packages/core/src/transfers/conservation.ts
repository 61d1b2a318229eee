import { fromScaled } from '../ledger/quantity.ts';
import type { LevelDifference } from '../ledger/readings.ts';
import { locationPrefix, parseLevelKey, parseRecordKey } from '../store/keys.ts';
import type { LedgerStore, StoredRecord } from '../store/port.ts';
import { findRecord } from '../store/reading.ts';
import { pages } from '../support/pages.ts';
import {
  ARRIVAL_KIND,
  arrivalKey,
  hasShipped,
  type Inbound,
  OUTBOUND_KIND,
  outboundKey,
  readInbound,
  readOutbound,
  shippedAs,
  type TransferName,
  transferOf,
} from './records.ts';

// No instant spans two stores, so this checks only what stays true once it is true: what was confirmed as delivered is
// at its target, and what is at a target was shipped. Each fact is read before the one that it implies.

const PAGE_SIZE = 1000;

function compare(
  name: TransferName,
  to: string,
  shipped: Inbound | undefined,
  arrived: Inbound | undefined,
): LevelDifference[] {
  const byItem = (goods: Inbound | undefined): Map<string, number> =>
    new Map(goods?.lines.map(([item, expected]) => [item, expected]));
  const [sent, booked] = [byItem(shipped), byItem(arrived)];
  const items = [...new Set([...sent.keys(), ...booked.keys()])].filter((item) => sent.get(item) !== booked.get(item));
  return items.map((item) => ({
    ...parseLevelKey(locationPrefix(name.owner, to) + item),
    against: 'shipment',
    field: 'incoming',
    actual: fromScaled(booked.get(item) ?? 0),
    expected: fromScaled(sent.get(item) ?? 0),
    transfer: name.id,
    from: name.from,
  }));
}

async function checkOutbound(store: LedgerStore, record: StoredRecord): Promise<LevelDifference[]> {
  const outbound = readOutbound(record);
  const { to, state } = outbound;
  if (to === null || state !== 'delivered') return [];
  const name = transferOf(record);
  return (await findRecord(store, arrivalKey(name, to), to)) ? [] : compare(name, to, shippedAs(outbound), undefined);
}

async function checkArrival(store: LedgerStore, record: StoredRecord): Promise<LevelDifference[]> {
  const name = transferOf(record);
  const { location } = parseRecordKey(record.key);
  const source = await findRecord(store, outboundKey(name), name.from);
  const outbound = source && readOutbound(source);
  const shipped = outbound?.to === location && hasShipped(outbound) ? shippedAs(outbound) : undefined;
  return compare(name, location, shipped, readInbound(record));
}

/** The goods that left one location and are not on the books of the other, or the reverse. */
export async function unconserved(store: LedgerStore): Promise<LevelDifference[]> {
  const differences: LevelDifference[][] = [];
  for (const [kind, check] of [
    [OUTBOUND_KIND, checkOutbound],
    [ARRIVAL_KIND, checkArrival],
  ] as const) {
    const read = (last: StoredRecord | undefined, limit: number): Promise<readonly StoredRecord[]> =>
      store.scanRecords({ prefix: `${kind}|`, after: last?.key, limit });
    for await (const page of pages(PAGE_SIZE, read)) {
      differences.push((await Promise.all(page.map((record) => check(store, record)))).flat());
    }
  }
  return differences.flat();
}
