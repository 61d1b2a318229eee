import { setMaxListeners } from 'node:events';
import { chunks, groupBy } from '../support/pages.ts';
import { shelfStock, writeOf } from './changes.ts';
import { type Answered, canPass, type Gateway } from './gateway.ts';
import type { Change, Operation, Params, PlatformFault, Value, Write } from './protocol.ts';

export interface FailedTry extends PlatformFault {
  at: number;
}

/** One item on its way, and what became of it. */
export interface Parcel {
  readonly itemId: string;
  readonly productId: string;
  value: Value;
  /** It is left `open` only if the signal fires. */
  state: 'open' | 'delivered' | 'failed' | 'superseded';
  readonly log: FailedTry[];
  /** The values of requests that got no answer, and may still take effect. */
  readonly unanswered: Value[];
  /** It has failed a batch before, so it travels apart from those that have not. */
  suspect?: boolean;
}

export interface ShipmentOptions {
  tries?: number;
  signal?: AbortSignal;
  /** Called just before each request. It may change values, or mark parcels as superseded. */
  revise?(parcels: readonly Parcel[]): Promise<void> | void;
  /** Called after each try, even one that never came as far as `revise`. */
  onTried?(): void;
}

/** Requests for halving a batch whose fault may not be any item's. Enough to find one item among 200. */
const UNCLEAR_SPLITS_MAX = 10;
const UNCONFIRMED: PlatformFault = { kind: 'passing', code: 'UNCONFIRMED', message: 'Another item failed its batch.' };

export function parcelOf({ itemId, productId, value }: Change): Parcel {
  return { itemId, productId, value, state: 'open', log: [], unanswered: [] };
}

const isOpen = (parcel: Parcel): boolean => parcel.state === 'open';

/** Takes one shop's parcels through the pipeline: in batches, with retries for those that failed, and no others. */
export class Shipment {
  readonly #gateway: Gateway;
  readonly #operation: Operation;
  readonly #shop: string;
  readonly #options: ShipmentOptions;
  readonly #signal: AbortSignal;
  #unclearSplits = 0;

  constructor(gateway: Gateway, operation: Operation, shop: string, options: ShipmentOptions) {
    this.#gateway = gateway;
    this.#operation = operation;
    this.#shop = shop;
    this.#options = options;
    this.#signal = options.signal ?? new AbortController().signal;
    // Each batch that waits listens, and past ten Node would warn on the host's console.
    setMaxListeners(0, this.#signal);
  }

  async send(parcels: readonly Parcel[]): Promise<void> {
    const { tries = this.#gateway.settings.tries } = this.#options;
    for (const parcel of parcels.filter(isOpen)) this.#vet(parcel);
    const groups = groupBy(parcels.filter(isOpen), (parcel) => `${this.#writeOf(parcel)} ${parcel.suspect === true}`);
    const batches = [...groups.values()].flatMap((group) =>
      chunks(group, this.#gateway.mappings[this.#writeOf(group[0] as Parcel)].batchSize ?? 1),
    );
    await Promise.all(batches.map((batch) => this.#sendBatch(batch, tries)));
  }

  #writeOf({ value }: Parcel): Write {
    return writeOf(this.#operation, value);
  }

  #vet(parcel: Parcel): void {
    const { protocol, settings } = this.#gateway;
    if (this.#operation === 'stock') parcel.value = shelfStock(parcel.value as number, settings.stockMax);
    const tooDear = this.#operation === 'price' && (parcel.value as number) > settings.priceFenMax;
    const message = tooDear
      ? `The price is above the platform's maximum of ${settings.priceFenMax} fen.`
      : protocol.refuse?.(this.#writeOf(parcel), parcel);
    if (message === undefined) return;
    parcel.log.push({ at: Date.now(), kind: 'item', code: 'INVALID_ITEM', message });
    parcel.state = 'failed';
  }

  async #sendBatch(batch: readonly Parcel[], tries: number): Promise<void> {
    let whole: PlatformFault | undefined;
    await this.#gateway.retry(tries, this.#signal, async () => {
      whole = await this.#attempt(batch.filter(isOpen));
      return whole ? !canPass(whole) : !batch.some(isOpen);
    });
    if (this.#signal.aborted) return;
    const left = batch.filter(isOpen);
    const isUnclear = whole?.kind === 'unclear' && this.#unclearSplits++ < UNCLEAR_SPLITS_MAX;
    if (left.length > 1 && (whole?.kind === 'item' || isUnclear)) {
      for (const half of chunks(left, Math.ceil(left.length / 2))) await this.#sendBatch(half, isUnclear ? 1 : tries);
    } else for (const parcel of left) parcel.state = 'failed';
  }

  /** Gives the fault, if it is of the whole batch. */
  async #attempt(parcels: readonly Parcel[]): Promise<PlatformFault | undefined> {
    const write = this.#writeOf(parcels[0] as Parcel);
    const mapping = this.#gateway.mappings[write];
    const build = async (): Promise<{ params: Params } | undefined> => {
      await this.#options.revise?.(parcels.filter(isOpen));
      const open = parcels.filter(isOpen);
      if (open.length === 0) return undefined;
      return { params: this.#gateway.protocol.encode(write, this.#shop, open, mapping.fields) };
    };
    const answered = await this.#gateway.exchange({
      mapping,
      shop: this.#shop,
      isWrite: true,
      signal: this.#signal,
      build,
    });
    this.#options.onTried?.();
    const sent = parcels.filter(isOpen);
    const { whole, own } = blame(sent, answered);
    for (const parcel of sent) note(parcel, own.get(parcel) ?? whole, whole === undefined);
    return whole;
  }
}

function note(parcel: Parcel, fault: PlatformFault | undefined, isItsOwn: boolean): void {
  if (!fault) parcel.state = 'delivered';
  else {
    parcel.log.push({ at: Date.now(), kind: fault.kind, code: fault.code, message: fault.message });
    if (fault.kind === 'timeout') parcel.unanswered.push(parcel.value);
    if (isItsOwn && !canPass(fault)) parcel.state = 'failed';
  }
}

/** If any failure cannot be tied to an item, none of the batch is confirmed. */
function blame(
  sent: readonly Parcel[],
  { fault, items = [], isRestUnconfirmed }: Answered,
): { whole?: PlatformFault; own: Map<Parcel, PlatformFault> } {
  const own = new Map<Parcel, PlatformFault>();
  const suspects = items.length > 0 ? sent : [];
  const byItem = groupBy(suspects, ({ itemId }): string | undefined => itemId);
  const byProduct = groupBy(suspects, ({ productId }): string | undefined => productId);
  for (const item of items) {
    const named = item.itemId === undefined ? byProduct.get(item.productId) : byItem.get(item.itemId);
    if (!named) return { whole: sent.length > 1 ? { ...item, kind: 'item' } : item, own: new Map() };
    for (const parcel of named) own.set(parcel, item);
  }
  for (const parcel of own.size > 0 && isRestUnconfirmed ? sent : []) own.set(parcel, own.get(parcel) ?? UNCONFIRMED);
  return { whole: own.size > 0 ? undefined : fault, own };
}
