import type { Answer } from '../ledger/answers.ts';
import type { HoldCommand, Line } from '../ledger/commands.ts';
import type { Caller, OrderLine, OrderMessage, OrderProtocol } from '../platform/protocol.ts';
import { parseLevelKey } from '../store/keys.ts';
import type { Connections } from './connections.ts';
import type { Context } from './context.ts';
import type { SyncAlert } from './events.ts';
import type { Letter } from './inbox.ts';
import type { Links } from './links.ts';
import type { OrderEvent } from './options.ts';
import { type BookedLine, type BookedOrder, orderBook, orderKey, reservationOf } from './order-book.ts';
import { resent } from './slot.ts';
import { partsOf, type Table } from './table.ts';

interface Errand {
  readonly platform: string;
  readonly message: OrderMessage;
  readonly reservation: string;
  readonly protocol: OrderProtocol;
  readonly caller: Caller;
}

function unitsOf({ quantity, pack }: BookedLine): number | undefined {
  return pack && Math.round(quantity * pack.quantity * 1000) / 1000;
}

function ledgerLines(lines: readonly BookedLine[]): Line[] {
  return lines.flatMap((line) =>
    line.pack && unitsOf(line) ? { ...line.pack, quantity: unitsOf(line) as number } : [],
  );
}

/** `undefined` for the whole order. */
function refundedLines({ lines }: OrderMessage, order: BookedOrder | undefined): BookedLine[] | undefined {
  const packOf = ({ itemId }: OrderLine): Line | undefined =>
    order?.lines?.find((line) => line.itemId === itemId)?.pack;
  return lines?.map((line) => ({ ...line, pack: packOf(line) }));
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
    // The inbox tries again, so each read has one try.
    const caller = gateway.caller({ tries: 1 });
    const protocol = gateway.protocol.orders as OrderProtocol;
    const refund = pushed.kind === 'refunded' && !pushed.lines ? await protocol.refund?.(caller, pushed) : undefined;
    const message = refund ? { ...pushed, orderId: refund.orderId ?? pushed.orderId, lines: refund.lines } : pushed;
    const reservation = reservationOf(platform, message.orderId);
    const errand = { platform, message, reservation, protocol, caller };
    const order = await this.#book(errand);
    const refunded = message.kind === 'refunded' ? refundedLines(message, order) : undefined;
    const lines = refunded ?? order?.lines ?? [];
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
    if (applyOrders && order) await this.#apply(errand, order, event, refunded);
    await onOrder?.(event);
    if (order && message.kind !== 'other') await this.#forgetShelves(platform, order, lines);
  }

  /** Notes what the message says of its order. A dispatch proves a sale, even if the push of its payment never came. */
  async #book(errand: Errand): Promise<BookedOrder | undefined> {
    const { kind } = errand.message;
    const key = orderKey(errand.reservation);
    const known = await this.#orders.get(key);
    if (kind === 'other') return known;
    const isSale = kind !== 'cancelled' && kind !== 'refunded';
    const found = isSale && !known?.lines ? await this.#resolve(errand) : undefined;
    const now = await this.#context.now();
    const isWholeRefund = kind === 'refunded' && !errand.message.lines;
    const [order] = await this.#orders.change([key], (current = { key, stamp: 0 }) => ({
      ...found,
      ...current,
      // With no hold yet, nothing is left to release: the payment that follows must hold nothing.
      cancelled: kind === 'cancelled' || (isWholeRefund && !current.lines) ? true : current.cancelled,
      endedAt: kind === 'paid' || (kind === 'refunded' && current.lines) ? current.endedAt : now,
    }));
    return order;
  }

  async #resolve(errand: Errand): Promise<Omit<BookedOrder, 'key' | 'stamp'>> {
    const { platform, message, protocol, caller } = errand;
    const { shop: id, lines } =
      message.shop && message.lines?.length
        ? { shop: message.shop, lines: message.lines }
        : await protocol.order(caller, message);
    if (lines.length === 0 || lines.some(({ quantity }) => !(quantity >= 0)))
      throw new Error("The order's lines could not be read.");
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
      this.#alert(errand, id, 'order-unmatched', `names ${what}. No stock was held for that.`);
    }
    return { shop: shop?.shop ?? id, location: shop?.location, owner: shop?.owner, lines: booked };
  }

  async #apply(
    errand: Errand,
    order: BookedOrder,
    event: OrderEvent,
    refunded: BookedLine[] | undefined,
  ): Promise<void> {
    const { ledger } = this.#context.settings;
    const { platform: channel, reservation, message } = errand;
    const { owner, location, shop } = order;
    const lines = ledgerLines(order.lines ?? []);
    if (location === undefined || lines.length === 0 || message.kind === 'other') return;
    const hold = { reservation, owner, location, channel };
    if (message.kind === 'cancelled' || message.kind === 'refunded')
      return this.#giveBack(errand, hold, event, refunded);
    if (order.cancelled) return;
    const held = await ledger.reserve({ id: reservation, owner, location, channel, lines, force: true, ttlMs: null });
    if (held.ok && !held.replayed && held.shortages) {
      const skus = held.shortages.map(({ sku }) => JSON.stringify(sku)).join(', ');
      this.#alert(errand, shop, 'order-uncovered', `took more than was for sale of ${skus}.`, {
        shortages: held.shortages,
      });
    }
    this.#expect(errand, shop, held, 'released');
    if (message.kind !== 'paid' && held.ok)
      this.#expect(errand, shop, await ledger.commit({ ...hold, force: true }), 'committed');
  }

  /** An order that ends before its goods leave frees them. Anything else goes back only if the host says so. */
  async #giveBack(
    errand: Errand,
    hold: HoldCommand,
    event: OrderEvent,
    refunded: BookedLine[] | undefined,
  ): Promise<void> {
    const { ledger, restock } = this.#context.settings;
    if (!refunded && (await ledger.release(hold)).ok) return;
    if (!(typeof restock === 'function' ? await restock(event) : restock)) return;
    const lines = refunded && ledgerLines(refunded);
    if (lines?.length === 0)
      return this.#alert(errand, event.shop, 'order-unmatched', 'has a refund with no linked line to restock.');
    const step = { ...hold, id: event.id, lines };
    const freed = lines && (await ledger.release(step));
    if (freed?.ok) return;
    const answer = await ledger.refund(step);
    // A whole order that has nothing left to give back is no fault.
    if (lines) this.#expect(errand, event.shop, answer);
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

  #expect(errand: Errand, shop: string | undefined, answer: Answer, harmless?: string): void {
    if (answer.ok || answer.reason === harmless) return;
    this.#alert(
      errand,
      shop,
      'order-unmatched',
      `was ${errand.message.kind}, but the ledger answered ${answer.reason}.`,
    );
  }

  #alert(
    { platform, message }: Errand,
    shop: string | undefined,
    kind: SyncAlert['kind'],
    text: string,
    more: Partial<SyncAlert> = {},
  ): void {
    const { orderId } = message;
    this.#context.emit('alert', {
      kind,
      platform,
      shop,
      orderId,
      message: `${platform}'s order ${orderId} ${text}`,
      ...more,
    });
  }
}
