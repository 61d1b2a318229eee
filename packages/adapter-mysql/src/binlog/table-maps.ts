import { BODY_AT, eventTypeOf, type Packet } from './packets.ts';
import type { LogEvent } from './transactions.ts';

const TABLE_MAP = 19;
const TABLE_ID_BYTES = 6;
/** A server gives a table a new id whenever it has dropped it from its cache, so ids never stop coming. */
const KNOWN_MAX = 1000;

/** Each transaction describes its tables again, which for a small one is a quarter of the cost of reading it. */
export class TableMaps {
  readonly #known: Map<number, { body: Buffer; event?: LogEvent }> = new Map();

  /** The event that the same bytes gave the last time. Without one, the packet must be read. */
  recall(packet: Packet, checksumBytes: number): LogEvent | undefined {
    const { buffer, offset, end } = packet;
    const [from, to] = [offset + BODY_AT, end - checksumBytes];
    if (to < from + TABLE_ID_BYTES || eventTypeOf(packet) !== TABLE_MAP) return undefined;
    const tableId = buffer.readUIntLE(from, TABLE_ID_BYTES);
    const known = this.#known.get(tableId);
    if (known?.body.compare(buffer, from, to) === 0) return known.event;
    if (this.#known.size >= KNOWN_MAX) this.#known.clear();
    this.#known.set(tableId, { body: Buffer.from(buffer.subarray(from, to)) });
    return undefined;
  }

  remember(event: LogEvent): void {
    const known = this.#known.get(event.tableId);
    if (known) known.event = event;
  }
}
