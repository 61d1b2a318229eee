import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Cut, SnapshotRow, StockLedger } from '@kucun/core';
import { parseLevelKey } from '@kucun/core/adapter';
import { Random } from '../../testing/src/random.ts';

export const LOCATIONS = ['east-1', 'east-2', 'west-1'];
export const locate = (location: string) => (location.startsWith('east') ? 'east' : 'west');

const nameOf = (key: Record<'owner' | 'location' | 'sku' | 'grade' | 'type' | 'status', string>) =>
  JSON.stringify([key.owner, key.location, key.sku, key.grade, key.type, key.status]);

/** The sum of each level's deltas up to the cut, and the time of the last. */
export async function folded(ledger: StockLedger, cut: Cut | null) {
  const sums = new Map<string, number[]>();
  for (const { database, position } of cut ?? []) {
    const { journal } = (database && ledger.store.routing?.stores.get(database)) || ledger.store;
    for (
      let page = await journal.read('0', 5000);
      page.postings.length > 0;
      page = await journal.read(page.cursor, 5000)
    ) {
      for (const { posting } of page.postings.filter((placed) => placed.position <= position)) {
        for (const { key, onHand, reserved, incoming } of posting.changes) {
          const [a = 0, b = 0, c = 0] = sums.get(nameOf(parseLevelKey(key))) ?? [];
          sums.set(nameOf(parseLevelKey(key)), [a + onHand, b + reserved, c + incoming, posting.at]);
        }
      }
    }
  }
  return Array.from(sums, ([name, values]) => `${name} ${values}`).sort();
}

export async function listed(rows: AsyncIterable<SnapshotRow>) {
  const lines: string[] = [];
  for await (const row of rows) {
    const scaled = [row.onHand, row.reserved, row.incoming].map((quantity) => Math.round(quantity * 1000));
    lines.push(`${nameOf(row)} ${[...scaled, row.updatedAt]}`);
  }
  return lines.sort();
}

/** Sales, holds, new levels and transfers, from a seed. */
export class Trade {
  readonly #random: Random;
  #ids = 0;

  constructor(
    readonly ledger: StockLedger,
    seed: number,
    readonly skus: number,
  ) {
    this.#random = new Random(seed);
  }

  async open() {
    const lines = Array.from({ length: this.skus }, (_, index) => ({ sku: `S${index}`, quantity: 100 }));
    for (const location of LOCATIONS) await this.ledger.receive({ id: 'opening', location, lines });
  }

  async step() {
    const { ledger } = this;
    const random = this.#random;
    const [id, location] = [`t${this.#ids++}`, random.pick(LOCATIONS)];
    const lines = [{ sku: `S${random.between(0, this.skus - 1)}`, quantity: random.between(1, 3000) / 1000 }];
    const kind = random.between(0, 3);
    if (kind === 0) await ledger.deduct({ id, location, lines });
    else if (kind === 1) {
      await ledger.reserve({ id, location, lines, ttlMs: null });
      if (random.chance(50)) await ledger.commit({ reservation: id, location });
    } else if (kind === 2) {
      const line = { sku: `${random.pick(['A', 'S1', '🍵', 'Ｚ'])}${random.between(0, 20)}`, quantity: 1 };
      const [owner, status] = [random.pick(['default', 'acme']), random.pick(['saleable', 'damaged'])];
      await ledger.receive({
        id,
        owner,
        location,
        lines: [{ ...line, status, grade: random.pick(['standard', 'B']) }],
      });
    } else {
      const to = random.pick(LOCATIONS.filter((other) => other !== location));
      await ledger.transfers.prepare({ id, from: location, to, lines });
      await ledger.transfers.ship({ id, from: location });
      if (random.chance(50)) await ledger.transfers.receive({ id, from: location, receipt: 'all', lines });
    }
  }

  /** Gives the function that ends it. */
  keepGoing(callers: number) {
    let over = false;
    const caller = async () => {
      while (!over) await this.step().then(() => nextTurn());
    };
    const ended = Promise.all(Array.from({ length: callers }, caller));
    return async () => {
      over = true;
      await ended;
    };
  }
}
