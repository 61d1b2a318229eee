import type { Random } from '../random.ts';
import type { Step, StepKind } from './model.ts';
import type { Basket } from './shop.ts';

export const SKUS: readonly string[] = ['A', 'B', 'C'];

const WEIGHTS: Record<StepKind, number> = {
  receive: 3,
  deduct: 1,
  adjust: 1,
  count: 1,
  reserve: 6,
  amend: 2,
  commit: 5,
  release: 2,
  refund: 2,
};
const KINDS = Object.entries(WEIGHTS).flatMap(([kind, weight]) => Array<StepKind>(weight).fill(kind as StepKind));

/** Makes up commands over few SKUs and the latest orders, so that they collide often. */
export class StepSource {
  readonly #random: Random;
  readonly #sent: Step[] = [];
  #orders: number = 0;

  constructor(random: Random) {
    this.#random = random;
  }

  next(): Step {
    const step = this.#sent.length > 0 && this.#random.chance(20) ? this.#repeat() : this.#invent();
    this.#sent.push(step);
    return step;
  }

  /** One of the latest orders, or the next, which is not yet made. */
  recentOrder(): string {
    return `order-${this.#orders - this.#random.pick([0, 0, 0, 0, 1, 1, 1, 2, 2, 3, -1])}`;
  }

  #repeat(): Step {
    const step = this.#random.pick(this.#sent.slice(-30));
    // Whether an ended order or other content is told first is left open, so a reserve is only repeated as it was.
    const alters = step.basket && step.kind !== 'reserve' && this.#random.chance(25);
    return alters ? { ...step, basket: this.#basket(1, 2) } : step;
  }

  #invent(): Step {
    const random = this.#random;
    const kind = random.pick(KINDS);
    const id = `step-${this.#sent.length}`;
    const force = random.chance(8);
    if (kind === 'receive' || kind === 'count') return { kind, id, basket: this.#basket(kind === 'count' ? 0 : 1, 14) };
    if (kind === 'adjust') return { kind, id, basket: { [random.pick(SKUS)]: random.pick([-6, -2, -0.5, 1, 3]) } };
    if (kind === 'deduct') return { kind, id, force, basket: this.#basket(1, 6) };
    if (kind === 'reserve') {
      const order = `order-${++this.#orders}`;
      return { kind, id: order, order, force, basket: this.#basket(1, 6) };
    }
    const order = this.recentOrder();
    if (kind === 'amend') return { kind, id, order, basket: this.#basket(1, 8) };
    if (kind === 'refund') return { kind, id, order, basket: this.#basket(1, 1) };
    const how = kind === 'commit' ? { force, late: random.chance(40) } : {};
    if (random.chance(45)) return { kind, order, ...how };
    return { kind, id, order, ...how, final: random.chance(20), basket: this.#basket(1, 2) };
  }

  /** In halves, which floating point adds exactly. */
  #basket(halvesMin: number, halvesMax: number): Basket {
    const skus = Array.from({ length: this.#random.between(1, 3) }, () => this.#random.pick(SKUS));
    return Object.fromEntries(skus.map((sku) => [sku, this.#random.between(halvesMin, halvesMax) / 2]));
  }
}
