import type { Outcome } from './answers.ts';
import type { Basket } from './shop.ts';

export type StepKind =
  'receive' | 'deduct' | 'adjust' | 'count' | 'reserve' | 'amend' | 'commit' | 'release' | 'refund';

/** A command at one location. A step with no `basket` is a whole commit or release, and has no `id`. */
export interface Step {
  kind: StepKind;
  id?: string;
  order?: string;
  basket?: Basket;
  force?: boolean;
  final?: boolean;
  late?: boolean;
}

interface Order {
  state: 'held' | 'committed' | 'released' | 'expired';
  /** For an expired order, what it held at the end. */
  open: Basket;
  refundable: Basket;
  endedWhole?: StepKind;
}

const of = (basket: Basket, sku: string): number => basket[sku] ?? 0;

function add(target: Basket, basket: Basket, sign: 1 | -1): void {
  for (const [sku, quantity] of Object.entries(basket)) target[sku] = of(target, sku) + sign * quantity;
}

function within(basket: Basket, limit: (sku: string) => number): boolean {
  return Object.entries(basket).every(([sku, quantity]) => quantity <= 0 || quantity <= limit(sku));
}

/** The ledger's rules, written as plainly as possible and with none of its code. */
export class Model {
  readonly onHand: Basket = {};
  readonly orders: Map<string, Order> = new Map();
  readonly #contents: Map<string, string> = new Map();

  holds(sku: string): [order: string, quantity: number][] {
    const holding = [...this.orders].filter(([, { state, open }]) => state === 'held' && of(open, sku) > 0);
    return holding.map(([id, { open }]) => [id, of(open, sku)]);
  }

  reserved(sku: string): number {
    return this.holds(sku).reduce((sum, [, quantity]) => sum + quantity, 0);
  }

  expire(id: string): void {
    const order = this.orders.get(id);
    if (order?.state === 'held') order.state = 'expired';
  }

  /** What the ledger should answer now. */
  judge(step: Step): Outcome {
    const order = this.orders.get(step.order ?? '');
    const earlier = step.id === undefined ? undefined : this.#contents.get(`${step.kind} ${step.id}`);
    if (earlier !== undefined && earlier !== contentOf(step)) return 'conflict';
    if (step.kind === 'reserve' && (order?.state === 'released' || order?.state === 'expired')) return order.state;
    if (earlier !== undefined) return 'replayed';
    if (step.order === undefined || step.kind === 'reserve') return this.covers(step) ? 'ok' : 'insufficient';
    if (order) return this.#judgeOnOrder(step, order);
    return step.kind === 'release' && (!step.basket || step.final) ? 'ok' : 'unknown';
  }

  /** Carries out a step that was judged `ok`. */
  apply(step: Step): void {
    const { kind, basket = {} } = step;
    if (step.id !== undefined) this.#contents.set(`${kind} ${step.id}`, contentOf(step));
    if (kind === 'count') Object.assign(this.onHand, basket);
    if (kind === 'receive' || kind === 'adjust' || kind === 'refund') add(this.onHand, basket, 1);
    if (kind === 'deduct') add(this.onHand, basket, -1);
    if (step.order === undefined) return;
    const known = this.orders.get(step.order);
    const order: Order = known ?? { state: 'held', open: {}, refundable: {} };
    this.orders.set(step.order, order);
    if (kind === 'reserve' || kind === 'amend') order.open = { ...basket };
    else if (!known) Object.assign(order, { state: 'released', endedWhole: 'release' });
    else if (kind === 'refund') add(order.refundable, basket, -1);
    else this.#settle(step, order);
  }

  /** Whether the stock is enough for a step that settles no order, whatever has become of its id. */
  covers({ kind, basket = {}, force }: Step): boolean {
    if (kind === 'adjust') return Object.entries(basket).every(([sku, by]) => by > 0 || of(this.onHand, sku) + by >= 0);
    return kind === 'receive' || kind === 'count' || force || within(basket, (sku) => this.#available(sku));
  }

  #available(sku: string): number {
    return of(this.onHand, sku) - this.reserved(sku);
  }

  #judgeOnOrder(step: Step, order: Order): Outcome {
    const basket = step.basket ?? order.open;
    const open = (sku: string): number => of(order.open, sku);
    if (step.kind === 'refund') return within(basket, (sku) => of(order.refundable, sku)) ? 'ok' : 'exceeds';
    if (!step.basket && order.endedWhole === step.kind) return 'replayed';
    const revives = order.state === 'expired' && step.kind === 'commit' && (step.late || step.force);
    if (order.state !== 'held' && !revives) return order.state;
    if (step.kind === 'amend') {
      return within(basket, (sku) => open(sku) + Math.max(0, this.#available(sku))) ? 'ok' : 'insufficient';
    }
    const tolerance = step.kind === 'commit' && step.final ? 1.1 : 1;
    if (!within(basket, (sku) => open(sku) * tolerance)) return 'exceeds';
    if (step.kind === 'release' || step.force) return 'ok';
    const covered = (sku: string): number =>
      Math.min(of(this.onHand, sku), open(sku) + Math.max(0, this.#available(sku)));
    return within(basket, (sku) => (revives ? this.#available(sku) : covered(sku))) ? 'ok' : 'insufficient';
  }

  #settle(step: Step, order: Order): void {
    const basket = step.basket ?? { ...order.open };
    add(order.open, basket, -1);
    if (step.kind === 'commit') {
      add(this.onHand, basket, -1);
      add(order.refundable, basket, 1);
    }
    if (!step.basket) order.endedWhole = step.kind;
    if (step.final || Object.values(order.open).every((quantity) => quantity === 0)) {
      order.state = step.kind === 'commit' ? 'committed' : 'released';
    }
  }
}

function contentOf({ order, basket = {}, force, final }: Step): string {
  return JSON.stringify([order, Object.entries(basket).sort(), Boolean(force), Boolean(final)]);
}
