import type { Answer } from '../ledger/answers.ts';
import type { HoldCommand, StockCommand } from '../ledger/commands.ts';
import { PlatformError, UNREADABLE } from '../platform/errors.ts';
import type { Caller, OrderLine, OrderMessage, OrderProtocol } from '../platform/protocol.ts';
import { parseLevelKey } from '../store/keys.ts';
import type { Connections } from './connections.ts';
import type { Context } from './context.ts';
import type { SyncAlert } from './events.ts';
import type { Letter } from './inbox.ts';
import type { Links } from './links.ts';
import type { OrderEvent } from './options.ts';
import {
  areReadable,
  type BookedLine,
  type BookedOrder,
  ledgerLines,
  orderBook,
  orderKey,
  refundedLines,
  reservationOf,
  unitsOf,
} from './order-book.ts';
import { resent } from './slot.ts';
import { partsOf, type Table } from './table.ts';

interface Handling {
  readonly platform: string;
  readonly message: OrderMessage;
  readonly reservation: string;
  readonly protocol: OrderProtocol;
  readonly caller: Caller;
}

/** The lines of a refund that names any. */
function partOf({ kind, lines }: OrderMessage): OrderLine[] | undefined {
  return kind === 'refunded' ? lines : undefined;
}

/** Applies each message to the ledger and hands it to the host. Every step is safe to repeat, and to take out of turn. */
export class OrderDesk {
  readonly #context: Context;
  readonly #connections: Connections;
  readonly #links: Links;
  readonly #orders: Table<BookedOrder>;

  constructor(context: Context, connections: Connections, links: Links) {
    this.#context = context;
    this.#connections = connections;
    this.#links = links;
    this.#orders = orderBook(context.settings.store);
  }

  async handle({ key, platform, receivedAt }: Letter, pushed: OrderMessage): Promise<void> {
    const { gateway } = await this.#connections.get(platform);
    const { applyOrders, onOrder } = this.#context.settings;
    const caller = gateway.caller();
    const protocol = gateway.protocol.orders as OrderProtocol;
    const refund = pushed.kind === 'refunded' && !pushed.lines ? await protocol.refund?.(caller, pushed) : undefined;
    const message = refund ? { ...pushed, orderId: refund.orderId ?? pushed.orderId, lines: refund.lines } : pushed;
    const reservation = reservationOf(platform, message.orderId);
    const handling = { platform, message, reservation, protocol, caller };
    const order = await this.#book(handling);
    const part = partOf(message);
    const lines = part ? refundedLines(part, order) : (order?.lines ?? []);
    const event: OrderEvent = {
      ...message,
      id: `${reservation}:${partsOf(key).at(-1)}`,
      platform,
      shop: order?.shop ?? message.shop,
      location: order?.location,
      reservation,
      lines: lines.map((line) => ({
        itemId: line.itemId,
        quantity: line.quantity,
        sku: line.pack?.sku,
        units: unitsOf(line),
      })),
      receivedAt,
    };
    if (applyOrders && order) await this.#apply(handling, order, event);
    await onOrder?.(event);
    if (order && message.kind !== 'other') await this.#forgetShelves(platform, order, lines);
  }

  /** Notes what the message says of its order. A dispatch proves a sale, even if the push of its payment never came. */
  async #book(handling: Handling): Promise<BookedOrder | undefined> {
    const { kind } = handling.message;
    const key = orderKey(handling.reservation);
    const known = await this.#orders.get(key);
    if (kind === 'other') return known;
    const isUndone = kind === 'cancelled' || (kind === 'refunded' && !handling.message.lines);
    const found =
      kind !== 'cancelled' && kind !== 'refunded' && !known?.lines ? await this.#resolve(handling) : undefined;
    const now = await this.#context.now();
    const [order] = await this.#orders.change([key], (current = { key, stamp: 0 }) => {
      const next = { ...found, ...current };
      // With no hold yet, nothing is left to release: the payment that follows must hold nothing.
      if (isUndone) return { ...next, cancelled: true, endedAt: now };
      if (kind === 'dispatched' || kind === 'completed') return { ...next, endedAt: now };
      if (current.lines || current.cancelled) return next;
      // A part refund is purged if its sale never comes. An order that is held never is.
      return { ...next, endedAt: kind === 'paid' ? undefined : now };
    });
    return order;
  }

  async #resolve(handling: Handling): Promise<Omit<BookedOrder, 'key' | 'stamp'>> {
    const { platform, message, protocol, caller } = handling;
    const { shop: id, lines } =
      message.shop && message.lines && areReadable(message.lines)
        ? { shop: message.shop, lines: message.lines }
        : await protocol.order(caller, message);
    if (id === '' || !areReadable(lines)) throw new PlatformError("Reading the order's shop and lines", UNREADABLE);
    const shop = await this.#links.shopNamed(platform, id);
    const links =
      shop &&
      (await this.#links.find(
        shop,
        lines.map(({ itemId }) => itemId),
      ));
    const booked = lines.map(({ itemId, quantity }): BookedLine => {
      const link = links?.get(itemId);
      if (!link) return { itemId, quantity };
      const { sku, grade, type } = parseLevelKey(link.source as string);
      return { itemId, quantity, pack: { sku, grade, type, quantity: link.terms?.unitsPerPack ?? 1 } };
    });
    const unlinked = booked.filter(({ pack }) => !pack).map(({ itemId }) => JSON.stringify(itemId));
    if (unlinked.length > 0 && this.#context.settings.applyOrders) {
      const what = shop
        ? `items that are not linked: ${unlinked.join(', ')}`
        : `a shop that is not linked: ${JSON.stringify(id)}`;
      this.#alert(handling, id, 'order-unmatched', `names ${what}. No stock was held for that.`);
    }
    return { shop: shop?.shop ?? id, location: shop?.location, owner: shop?.owner, lines: booked };
  }

  async #apply(handling: Handling, booked: BookedOrder, event: OrderEvent): Promise<void> {
    const { platform: channel, reservation, message } = handling;
    const isUndoing = message.kind === 'cancelled' || message.kind === 'refunded';
    const order = isUndoing && !booked.lines ? await this.#awaitSale(handling, booked, event) : booked;
    const { owner, location, shop, cancelled } = order;
    const lines = ledgerLines(order.lines ?? []);
    if (location === undefined || lines.length === 0 || message.kind === 'other') return;
    const hold = { reservation, owner, location, channel };
    const isHeld =
      !cancelled && (await this.#hold(handling, shop, { id: reservation, owner, location, channel, lines }));
    if (isHeld) await this.#restockKept(handling, hold, order);
    if (isUndoing) await this.#giveBack(handling, hold, event, order);
    else if (message.kind === 'paid') return;
    else if (cancelled) await this.#takeLate(handling, { ...hold, lines }, event, order);
    else if (isHeld) {
      this.#expect(handling, shop, await this.#context.settings.ledger.commit({ ...hold, force: true }), 'committed');
    }
  }

  /** A refund or cancel proves no sale that is the ledger's to hold: the order may be from before the shop was linked. */
  async #awaitSale(handling: Handling, order: BookedOrder, event: OrderEvent): Promise<BookedOrder> {
    const part = partOf(handling.message);
    if (!part && !(await this.#isForgotten(handling))) return order;
    if (!(await this.#restocks(event))) return order;
    const text = part
      ? 'has a refund, which is restocked only if its sale is pushed.'
      : `was ${event.kind} more than keepMs after it ended. Nothing was restocked.`;
    this.#alert(handling, event.shop, 'order-unmatched', text);
    return part ? this.#keep(order, event.id, part) : order;
  }

  /** A purged order looks like one whose sale is yet to come, but the ledger still has goods of it to give back. */
  async #isForgotten({ platform, reservation }: Handling): Promise<boolean> {
    const { ledger, restock } = this.#context.settings;
    if (restock === false) return false;
    for (const owner of new Set((await this.#links.shops({ platform })).map((shop) => shop.owner))) {
      const hold = await ledger.reservation({ owner, reservation });
      if (hold?.lines.some(({ committed, refunded }) => committed > refunded)) return true;
    }
    return false;
  }

  async #keep(order: BookedOrder, id: string, part: readonly OrderLine[]): Promise<BookedOrder> {
    const keep = (current: BookedOrder): BookedOrder => ({
      ...current,
      earlyRefunds: { ...current.earlyRefunds, [id]: part },
    });
    return (await this.#orders.update([order], keep))[0] ?? order;
  }

  async #hold(handling: Handling, shop: string | undefined, command: StockCommand): Promise<boolean> {
    const held = await this.#context.settings.ledger.reserve({ ...command, force: true, ttlMs: null });
    if (held.ok && !held.replayed && held.shortages) {
      const { shortages } = held;
      const skus = shortages.map(({ sku }) => JSON.stringify(sku)).join(', ');
      this.#alert(handling, shop, 'order-uncovered', `took more than was for sale of ${skus}.`, { shortages });
    }
    this.#expect(handling, shop, held, 'released');
    return held.ok;
  }

  /** The goods had left before the order was undone, and that message came first. They are back only if the host says so. */
  async #takeLate(
    handling: Handling,
    sale: HoldCommand & Omit<StockCommand, 'id'>,
    event: OrderEvent,
    order: BookedOrder,
  ): Promise<void> {
    const { ledger } = this.#context.settings;
    const { reservation, ...command } = sale;
    // The message that undid the order may still be waiting for its next try.
    await ledger.release({ ...sale, lines: undefined });
    if ((await ledger.reservation(sale))?.state === 'committed') return;
    if (await this.#restocks({ ...event, kind: 'cancelled' })) return;
    this.#expect(handling, event.shop, await ledger.deduct({ ...command, id: reservation, force: true }), 'conflict');
    await this.#restockKept(handling, sale, order);
  }

  async #restocks(event: OrderEvent): Promise<boolean> {
    const { restock } = this.#context.settings;
    return typeof restock === 'function' ? restock(event) : restock;
  }

  /** An order that ends before its goods leave frees them. Anything else goes back only if the host says so. */
  async #giveBack(handling: Handling, hold: HoldCommand, event: OrderEvent, order: BookedOrder): Promise<void> {
    const { ledger } = this.#context.settings;
    const part = partOf(handling.message);
    if (!part && (await ledger.release(hold)).ok) return;
    if (!(await this.#restocks(event))) return;
    const step = { ...hold, id: event.id };
    // A whole order that has nothing left to give back is no fault.
    if (!part) return void (await ledger.refund(step));
    // Its dispatch may yet come behind a cancel, and deduct these goods with the rest.
    const isEarly = order.cancelled || order.endedAt === undefined;
    if (isEarly && ledgerLines(refundedLines(part, order)).length > 0) await this.#keep(order, event.id, part);
    await this.#restock(handling, step, order, part);
  }

  async #restockKept(handling: Handling, hold: HoldCommand, order: BookedOrder): Promise<void> {
    for (const [id, part] of Object.entries(order.earlyRefunds ?? {})) {
      await this.#restock(handling, { ...hold, id }, order, part);
    }
  }

  async #restock(
    handling: Handling,
    step: HoldCommand & { id: string },
    order: BookedOrder,
    part: readonly OrderLine[],
  ): Promise<void> {
    const { ledger } = this.#context.settings;
    const { shop, cancelled } = order;
    const command = { ...step, lines: ledgerLines(refundedLines(part, order)) };
    if (command.lines.length === 0)
      return this.#alert(handling, shop, 'order-unmatched', 'has a refund with no linked line to restock.');
    if (cancelled && (await ledger.refund({ ...command, reservation: undefined, deduct: step.reservation })).ok) return;
    if ((await ledger.release(command)).ok) return;
    const answer = await ledger.refund(command);
    // The cancel may have given these goods back already: a platform tells of its money with a refund too.
    if (!cancelled) this.#expect(handling, shop, answer);
  }

  /** The platform has moved these shelves itself, whatever the ledger has made of it. */
  async #forgetShelves(platform: string, { shop = '' }: BookedOrder, lines: readonly BookedLine[]): Promise<void> {
    const links = await this.#links.find(
      { platform, shop },
      lines.map(({ itemId }) => itemId),
    );
    const now = await this.#context.now();
    await this.#context.slots.update([...links.values()], resent('fresh', now));
  }

  #expect(handling: Handling, shop: string | undefined, answer: Answer, harmless?: string): void {
    if (answer.ok || answer.reason === harmless) return;
    this.#alert(
      handling,
      shop,
      'order-unmatched',
      `was ${handling.message.kind}, but the ledger answered ${answer.reason}.`,
    );
  }

  #alert(
    { platform, message }: Handling,
    shop: string | undefined,
    kind: SyncAlert['kind'],
    text: string,
    more: Partial<SyncAlert> = {},
  ): void {
    const { orderId } = message;
    this.#context.alert({
      kind,
      platform,
      shop,
      orderId,
      message: `${platform}'s order ${orderId} ${text}`,
      ...more,
    });
  }
}
