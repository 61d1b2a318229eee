import type { LogEvent } from './transactions.ts';

const [QUERY, XID, GTID] = [2, 16, 33];
/** In a packet, behind its marker: where an event's type is, and where its header ends. */
const TYPE_AT = 5;
export const BODY_AT = 20;
/** In a query's body: the lengths of its database's name and of its settings, which lie between this header and its text. */
const [SCHEMA_LENGTH_AT, SETTINGS_LENGTH_AT, QUERY_HEADER_BYTES] = [8, 11, 13];
/** In a GTID's body, behind one byte of flags. */
const [UUID_AT, NUMBER_AT, NUMBER_END] = [1, 17, 25];

const BEGIN = { getTypeName: (): string => 'Query', query: 'BEGIN' } as LogEvent;
const COMMIT = { getTypeName: (): string => 'Xid' } as LogEvent;
const getTypeName = (): string => 'Gtid';

export interface Packet {
  readonly buffer: Buffer;
  readonly offset: number;
  readonly end: number;
}

export function eventTypeOf({ buffer, offset, end }: Packet): number {
  return offset + BODY_AT <= end ? (buffer[offset + TYPE_AT] as number) : 0;
}

function isBegin(buffer: Buffer, from: number, to: number): boolean {
  if (to < from + QUERY_HEADER_BYTES) return false;
  const before =
    QUERY_HEADER_BYTES + buffer.readUInt16LE(from + SETTINGS_LENGTH_AT) + buffer.readUInt8(from + SCHEMA_LENGTH_AT) + 1;
  return from + before + BEGIN.query.length === to && buffer.toString('latin1', from + before, to) === BEGIN.query;
}

function gtidOf(buffer: Buffer, from: number): LogEvent {
  const sid = buffer
    .toString('hex', from + UUID_AT, from + NUMBER_AT)
    .replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
  return { getTypeName, sid, gno: Number(buffer.readBigUInt64LE(from + NUMBER_AT)) } as LogEvent;
}

/** The three events around a transaction's rows. For a single row, the reader would spend as long on them as on it. */
export function framingOf(packet: Packet, checksumBytes: number): LogEvent | undefined {
  const [type, from, to] = [eventTypeOf(packet), packet.offset + BODY_AT, packet.end - checksumBytes];
  if (type === XID) return COMMIT;
  if (type === QUERY) return isBegin(packet.buffer, from, to) ? BEGIN : undefined;
  return type === GTID && from + NUMBER_END <= to ? gtidOf(packet.buffer, from) : undefined;
}
