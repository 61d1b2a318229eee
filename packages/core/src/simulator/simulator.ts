import { createHash, randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { RateLimit } from '../platform/protocol.ts';
import type * as Sim from './types.ts';

const REQUESTS_KEPT = 10_000;

type Limits = Sim.SimulatorOptions & { batchSize: number; rateLimit: RateLimit; barMs: number };

/** A platform on loopback: shelves, limits, orders and faults. Each platform adds its own wire format and signature. */
export abstract class Simulator {
  /** The newest requests, at least 10,000 of them. */
  readonly requests: Sim.SimulatedRequest[] = [];
  requestCount = 0;
  /** Requests that were over the quota. */
  overLimit = 0;
  /** Called for each change that a request makes. */
  onChange: ((shop: string, item: Sim.SimulatedItem) => void) | undefined;
  protected readonly options: Limits;
  protected readonly orders: Map<string, Sim.SimulatedOrder> = new Map();
  protected readonly refunds: Map<string, Sim.SimulatedRefund> = new Map();
  protected origin = '';
  protected abstract readonly path: string;
  /** The platform counts its open orders apart, and lowers the stock only when they are delivered. */
  protected readonly countsOrdersApart: boolean = false;
  readonly #server: Server = createServer((request, response) => void this.#serve(request, response));
  readonly #shelves: Map<string, Map<string, Sim.SimulatedItem>> = new Map();
  readonly #quotas: Map<string, { times: number[]; barredUntil: number }> = new Map();
  readonly #rejected: Map<string, 'item' | 'batch'> = new Map();
  readonly #late: Sim.Understood[] = [];
  #faults: Sim.InjectedFault[] = [];
  #target: Sim.PushTarget | undefined;
  #draws = 0;
  /** 19 digits, and other at each start: a host's stored orders would make used ids look like resends. */
  #nextId: bigint = 5_000_000_000_000_000_001n + BigInt(randomInt(10 ** 12)) * 1_000_000n;

  constructor(options: Limits) {
    this.options = options;
  }

  /** Give it to the platform's client. */
  get baseUrl(): string {
    return this.origin + this.path;
  }

  async listen(): Promise<this> {
    await once(this.#server.listen(this.options.port ?? 0, '127.0.0.1'), 'listening');
    this.origin = `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
    return this;
  }

  async close(): Promise<void> {
    const closed = new Promise((resolve) => this.#server.close(resolve));
    this.#server.closeAllConnections();
    await closed;
  }

  /** By item id. It is live: changing it changes the platform. */
  shelf(shop: string): Map<string, Sim.SimulatedItem> {
    const shelf = this.#shelves.get(shop) ?? new Map();
    this.#shelves.set(shop, shelf);
    return shelf;
  }

  /** What a buyer can order; `undefined` for an item that is not on the shelf. */
  stock(shop: string, itemId: string): number | undefined {
    const item = this.shelf(shop).get(itemId);
    return item && item.stock - item.ordered;
  }

  /** Adds or changes an item, as a person would in the platform's portal. */
  put(shop: string, change: Sim.ItemChange): Sim.SimulatedItem {
    const { itemId } = change;
    const item = this.shelf(shop).get(itemId) ?? { itemId, productId: itemId, stock: 0, ordered: 0, listed: true };
    for (const [field, value] of Object.entries(change)) if (value !== undefined) Reflect.set(item, field, value);
    this.shelf(shop).set(itemId, item);
    return item;
  }

  /** Makes the coming requests fail in this way: by default, the next one. */
  inject(fault: Sim.InjectedFault): void {
    this.#faults.push({ times: fault.share === undefined ? 1 : Infinity, ...fault });
  }

  /** Writes to this item fail: for it alone, or for every batch that it is in. */
  reject(itemId: string, scope: 'item' | 'batch' = 'item'): void {
    this.#rejected.set(itemId, scope);
  }

  /** Ends all faults and rejections. */
  heal(): void {
    this.#faults = [];
    this.#rejected.clear();
  }

  /** Applies the requests that a `late` fault has kept back. */
  landLate(): void {
    for (const request of this.#late.splice(0)) this.#apply(request);
  }

  /** Says where `push` sends orders. */
  pushTo(target: Sim.PushTarget): void {
    this.#target = target;
  }

  /** A buyer pays, which lowers the shelf. Gives the order's id, which has 19 digits. Nothing is pushed yet. */
  order(shop: string, lines: readonly Sim.SimulatedLine[]): string {
    const order = { id: String(this.#nextId++), shop, lines, isOpen: true };
    this.orders.set(order.id, order);
    this.#move(order, this.countsOrdersApart ? { ordered: 1 } : { stock: -1 });
    return order.id;
  }

  /** Takes the order through a step and tells the host. It may be repeated, or come out of turn. */
  async push(orderId: string, step: Sim.OrderStep, refund: Partial<Sim.SimulatedRefund> = {}): Promise<Response> {
    const order = this.orders.get(orderId);
    if (!order || !this.#target) throw new Error(order ? 'Call pushTo() first.' : `There is no order ${orderId}.`);
    if (order.isOpen && (step === 'completed' || step === 'cancelled')) {
      order.isOpen = false;
      const sold = step === 'completed' ? -1 : 0;
      this.#move(order, this.countsOrdersApart ? { ordered: -1, stock: sold } : { stock: 1 + sold });
    }
    const whole = { id: refund.id ?? orderId, lines: refund.lines };
    if (step === 'refunded') this.refunds.set(whole.id, whole);
    const { url, form } = this.pushOf({ url: this.#target.url, order, step, refund: whole });
    return (this.#target.handler ?? fetch)(new Request(url, { method: 'POST', body: new URLSearchParams(form) }));
  }

  protected abstract understand(url: string, params: Record<string, string>): Sim.Understood | Sim.Refusal;
  protected abstract refuse(refusal: Sim.Refusal): unknown;
  protected abstract pushOf(pushed: Sim.PushedStep): Sim.SignedPush;

  protected rateLimitOf(_quota: string): RateLimit {
    return this.options.rateLimit;
  }

  #move({ shop, lines }: Sim.SimulatedOrder, { stock = 0, ordered = 0 }: { stock?: number; ordered?: number }): void {
    for (const { itemId, quantity } of lines) {
      const item = this.put(shop, { itemId });
      item.stock = Math.max(0, item.stock + stock * quantity);
      item.ordered += ordered * quantity;
    }
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const body = await text(request).catch(() => undefined);
    if (body === undefined) return;
    const { pathname, searchParams } = new URL(request.url ?? '/', this.origin);
    const params = Object.fromEntries([...searchParams, ...new URLSearchParams(body)]);
    const [outcome, reply] = this.#decide(`http://${request.headers.host}${pathname}`, params);
    if (outcome === 'late') return;
    if (this.options.latencyMs) await sleep(this.options.latencyMs);
    if (outcome === 'drop' || outcome === 'lose-reply') return void response.destroy();
    response.writeHead(outcome === 'http' ? 503 : 200, { 'content-type': 'application/json; charset=utf-8' });
    response.end(JSON.stringify(reply ?? {}));
  }

  #decide(url: string, params: Record<string, string>): [outcome: string, reply?: unknown] {
    let request: Sim.Understood | Sim.Refusal;
    try {
      request = this.understand(url, params);
    } catch {
      request = 'parameter';
    }
    const known = typeof request === 'string' ? undefined : request;
    const outcome = known ? (this.#obstacle(known) ?? 'ok') : (request as Sim.Refusal);
    this.requestCount++;
    if (this.requests.length >= 2 * REQUESTS_KEPT) this.requests.splice(0, REQUESTS_KEPT);
    const { operation = 'unknown', shop = '', changes = [] } = known ?? {};
    this.requests.push({ at: Date.now(), operation, shop, changes, outcome });
    if (known && outcome === 'late') this.#late.push(known);
    if (known && (outcome === 'ok' || outcome === 'lose-reply')) return [outcome, known.reply(this.#apply(known))];
    return ['late', 'drop', 'http'].includes(outcome) ? [outcome] : [outcome, this.refuse(outcome as Sim.Refusal)];
  }

  #obstacle({ operation, quota, changes = [] }: Sim.Understood): Sim.Refusal | Sim.InjectedFault['kind'] | undefined {
    if (!this.#isWithinQuota(quota)) return 'rate';
    for (const fault of this.#faults) {
      if (!fault.times || (fault.operation ?? operation) !== operation || this.#draw() >= (fault.share ?? 1)) continue;
      fault.times--;
      return fault.kind;
    }
    const isWhole = ({ stock = 0, priceFen = 0 }: Sim.ItemChange): boolean =>
      [stock, priceFen].every((number) => Number.isInteger(number) && number >= 0);
    const entries = new Set(
      changes.map(({ itemId, productId }) => (operation === 'listing' ? (productId ?? itemId) : itemId)),
    );
    if (entries.size > this.options.batchSize || !changes.every(isWhole)) return 'parameter';
    return changes.some(({ itemId }) => this.#rejected.get(itemId) === 'batch') ? 'unknown-item' : undefined;
  }

  #isWithinQuota(name: string): boolean {
    const { requests, perMs } = this.rateLimitOf(name);
    const now = performance.now();
    const quota = this.#quotas.get(name) ?? { times: [], barredUntil: 0 };
    this.#quotas.set(name, quota);
    while ((quota.times[0] ?? now) <= now - perMs) quota.times.shift();
    if (now >= quota.barredUntil && quota.times.length < requests) return quota.times.push(now) > 0;
    if (now >= quota.barredUntil) quota.barredUntil = now + this.options.barMs;
    this.overLimit++;
    return false;
  }

  #draw(): number {
    return (
      createHash('md5')
        .update(`${this.options.seed ?? 0}:${this.#draws++}`)
        .digest()
        .readUInt32BE() /
      2 ** 32
    );
  }

  /** Gives the changes that failed. */
  #apply({ operation, shop, changes = [] }: Sim.Understood): Sim.ItemChange[] {
    const mayCreate = operation === 'create' || this.options.unknownItems !== 'refuse';
    const failed: Sim.ItemChange[] = [];
    for (const change of changes) {
      if (this.#rejected.has(change.itemId) || !(mayCreate || this.shelf(shop).has(change.itemId))) failed.push(change);
      else {
        const item = this.put(shop, change);
        this.onChange?.(shop, item);
      }
    }
    return failed;
  }
}
