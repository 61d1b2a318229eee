import { fromScaled, invalidInput, parseItemKey } from '@kucun/core/adapter';
import { ROUNDED, roundedMessage } from '../files/codes.ts';
import { counted } from '../terminal.ts';
import { Lookalikes } from './lookalikes.ts';
import type { Site, StockFile } from './stock-file.ts';
import type { Known, Survey } from './survey.ts';

const TOTAL = /^((grand |sub-?)?totals?|sum|合计|总计|小计)[:：]?$/i;
const OVERRULE = 'If it is really new, add --allow-lookalikes.';

/** Judges the codes of one kind, SKUs or locations, that an owner does not use yet. */
class NewCodes {
  readonly #noun: 'SKU' | 'location';
  readonly #known: ReadonlySet<string>;
  readonly #inFile: Lookalikes = new Lookalikes();
  #inLedger: Lookalikes | undefined;
  /** Pairs that are both new: the file itself tells them apart. */
  readonly twins: Map<string, string> = new Map();

  constructor(noun: 'SKU' | 'location', known: ReadonlySet<string>) {
    this.#noun = noun;
    this.#known = known;
  }

  faultOf(code: string): string | undefined {
    if (this.#known.has(code)) return undefined;
    if (ROUNDED.test(code)) return `${roundedMessage(code)} ${OVERRULE}`;
    this.#inLedger ??= new Lookalikes(this.#known);
    const known = this.#inLedger.find(code);
    const fault =
      known === undefined ? this.#oddityOf(code) : `looks like the known ${this.#noun} ${JSON.stringify(known)}`;
    if (fault) return `${JSON.stringify(code)} ${fault}. ${OVERRULE}`;
    const twin = this.#inFile.add(code);
    if (twin === undefined) return undefined;
    // Real catalogues do have SKUs that differ only in case. No chain names two locations so.
    if (this.#noun === 'location')
      return `${JSON.stringify(code)} looks like ${JSON.stringify(twin)} above. ${OVERRULE}`;
    this.twins.set(code, twin);
    return undefined;
  }

  notes(): string[] {
    const [first] = this.twins;
    if (!first) return [];
    const example = first.map((code) => JSON.stringify(code)).join(' and ');
    return [
      `Kept apart, though they look alike: ${counted(this.twins.size, 'pair')} of new ${this.#noun}s, such as ${example}.`,
    ];
  }

  #oddityOf(code: string): string | undefined {
    if (code !== code.trim()) return `would be a new ${this.#noun} with a space at one end`;
    if (/^#(N\/A|NAME\?|DIV\/0!|[A-Z]+!)$/.test(code)) return "is a formula's error";
    // Some systems export codes so, to keep their zeros in Excel.
    if (/^=".*"$/.test(code)) return 'is a formula, which reads as its code once the file is saved as xlsx';
    return TOTAL.test(code) ? 'looks like a row of totals' : undefined;
  }
}

/** Names the codes that would come into being by mistake. */
export function checkNewCodes(file: StockFile, survey: Survey): void {
  const { problems, table, lines } = file;
  for (const [owner, known] of survey.known) {
    const [skus, locations] = [new NewCodes('SKU', known.skus), new NewCodes('location', known.locations)];
    for (const site of file.sites.values()) {
      if (site.owner !== owner) continue;
      const fault = locations.faultOf(site.location);
      if (fault && !file.keyed.has('location')) throw invalidInput(`--location ${fault}`);
      if (fault) problems.add(table.problemAt(site.line, 'location', fault));
      for (const [item, index] of site.items) {
        const message = Number.isNaN(survey.onHand[index]) && skus.faultOf(parseItemKey(item).sku);
        if (message) problems.add(table.problemAt(lines[index] as number, 'sku', message));
      }
    }
    file.notes.push(...skus.notes());
  }
}

/** With no location named anywhere, the stock would land beside the real locations, where nothing sells it. */
export function checkDefaultLocation(file: StockFile, survey: Survey): void {
  for (const { owner, location } of file.sites.values()) {
    const { locations } = survey.known.get(owner) as Known;
    if (locations.size === 0 || locations.has(location)) continue;
    const some = [...locations].slice(0, 5).map((name) => JSON.stringify(name));
    throw invalidInput(`The file has no column of locations. Name one with --location, such as ${some.join(', ')}.`);
  }
}

/** Names the rows that the ledger would refuse, or would take and never use. */
export function checkRows(file: StockFile, survey: Survey, site: Site, items: readonly string[], adds: boolean): void {
  const { kits } = survey.known.get(site.owner) as Known;
  for (const item of items) {
    const index = site.items.get(item) as number;
    const [line, quantity, onHand] = [file.lines[index], file.quantities[index], survey.onHand[index]] as [
      number,
      number,
      number,
    ];
    // A kit may be in stock ready-made, or have sold out so, and an export shows either.
    const isOwnStock = onHand > 0 || quantity === onHand;
    if (kits.size > 0 && !isOwnStock && kits.has(parseItemKey(item).sku)) {
      file.problems.add(file.table.problemAt(line, 'sku', 'It is a kit, whose stock is that of its parts.'));
    } else if (quantity < 0 && quantity !== onHand) {
      // An export shows a level that forced sales took below zero, and may come back as it is.
      file.problems.add(file.table.problemAt(line, 'quantity', `It must be 0 or above, not ${fromScaled(quantity)}.`));
    } else if (adds && fromScaled(quantity + onHand) > 1e12) {
      file.problems.add(file.table.problemAt(line, 'quantity', 'It would take the level past 10^12.'));
    }
  }
}
