import type { LevelRow, StockLedger } from '@kucun/core';
import { chunks, input, levelKey, locationPrefix, parseItemKey, toScaled } from '@kucun/core/adapter';
import type { StockFile } from './stock-file.ts';

/** Up to here, asking for a file's own levels is quicker than a scan of a large ledger. */
const LOOKUP_ROWS_MAX = 50_000;

/** The names that one owner uses. */
export interface Known {
  skus: Set<string>;
  locations: Set<string>;
  kits: Set<string>;
}

/** What the ledger has, beside a file. */
export class Survey {
  /** Thousandths, by a row's index. On hand is NaN for a level never seen. */
  readonly onHand: Float64Array;
  readonly reserved: Float64Array;
  /** Complete only if some level of the file is new. */
  readonly known: Map<string, Known> = new Map();
  readonly #file: StockFile;

  constructor(file: StockFile) {
    this.#file = file;
    this.onHand = new Float64Array(file.lines.length).fill(Number.NaN);
    this.reserved = new Float64Array(file.lines.length);
    for (const { owner } of file.sites.values()) {
      if (!this.known.has(owner)) this.known.set(owner, { skus: new Set(), locations: new Set(), kits: new Set() });
    }
  }

  async read(ledger: StockLedger): Promise<void> {
    for (const [owner, { kits }] of this.known) for await (const { sku } of ledger.kits.list({ owner })) kits.add(sku);
    if (this.onHand.length <= LOOKUP_ROWS_MAX) await this.#lookUp(ledger);
    if (!this.onHand.includes(Number.NaN)) return;
    for (const owner of this.known.keys()) for await (const level of ledger.scan({ owner })) this.#note(level);
  }

  async #lookUp(ledger: StockLedger): Promise<void> {
    const queries = [...this.#file.sites.values()].flatMap(({ owner, location, items }) =>
      Array.from(items.keys(), (item) => ({ owner, location, ...parseItemKey(item) })),
    );
    for (const some of chunks(queries, input.LINES_MAX)) {
      // A kit's level is derived here. The scan then finds what is stored under its own SKU.
      const isStored = ({ owner, sku, version }: LevelRow): boolean =>
        version > 0 && !this.known.get(owner)?.kits.has(sku);
      for (const level of (await ledger.levels(some)).filter(isStored)) this.#note(level);
    }
  }

  #note(level: LevelRow): void {
    const { skus, locations } = this.known.get(level.owner) as Known;
    skus.add(level.sku);
    locations.add(level.location);
    const prefix = locationPrefix(level.owner, level.location);
    const index = this.#file.sites.get(prefix)?.items.get(levelKey(level).slice(prefix.length));
    if (index === undefined) return;
    this.onHand[index] = toScaled(level.onHand) as number;
    this.reserved[index] = toScaled(level.reserved) as number;
  }
}
