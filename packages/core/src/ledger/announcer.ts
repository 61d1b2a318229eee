import { lossError, type StoreEvents } from '../store/events.ts';
import { parseLevelKey, SALEABLE } from '../store/keys.ts';
import type { LevelChange, Posting, StoreJournal } from '../store/port.ts';
import { Emitter, type Logger } from '../support/emitter.ts';
import type { LedgerEvents } from './events.ts';
import { openHolds } from './history.ts';
import { toEntry, toLevelRow } from './present.ts';
import { availableOf, fromScaled, sellableOf } from './quantity.ts';
import type { LevelKey } from './readings.ts';

/** A quantity, or one for each level; `undefined` leaves a level unwatched. */
export type LowStock = number | ((level: LevelKey) => number | undefined);

/** The command that put holds at risk waits for this walk, so it is cut short on a very long history. */
const AT_RISK_ENTRIES_MAX = 10_000;

function endangersHolds({ onHand, reserved, after }: LevelChange): boolean {
  // A pre-sale is meant to hold more than is on hand, but it does not excuse goods that go.
  const allowance = onHand < 0 ? 0 : after.allowance;
  return after.reserved > 0 && availableOf(after) + allowance < 0 && onHand < reserved;
}

/** Turns committed postings into the ledger's events. It does no work for events that nobody listens to. */
export class Announcer extends Emitter<LedgerEvents> {
  readonly #journal: StoreJournal;
  readonly #lowStock: LowStock | undefined;

  constructor(journal: StoreJournal, lowStock: LowStock | undefined, logger: Logger | undefined) {
    super(logger);
    this.#journal = journal;
    this.#lowStock = lowStock;
  }

  get heard(): boolean {
    return (
      this.#watchesLevels() ||
      this.listens('stock:changed') ||
      this.listens('hold:expired') ||
      this.listens('hold:at-risk')
    );
  }

  override report(during: string, error: unknown): void {
    super.report(during, error);
  }

  notify<Name extends keyof StoreEvents>(name: Name, payload: StoreEvents[Name]): void {
    this.emit(name, payload as LedgerEvents[Name]);
    if (name !== 'store:lost') return;
    const loss = lossError(payload as StoreEvents['store:lost']);
    this.report('keeping acknowledged commands', loss);
    this.warnIfUnheard(loss.message, 'store:lost', 'error');
  }

  /** Returns a promise only if an event needs more reading. Never throws, because the write stands. */
  announce(posting: Posting): Promise<void> | undefined {
    const { kind, id, owner, location, changes } = posting;
    if (this.listens('stock:changed')) this.emit('stock:changed', toEntry(posting));
    if (kind === 'expire') this.emit('hold:expired', { reservation: id, owner, location });
    if (this.#watchesLevels()) for (const change of changes) this.#announceCrossings(change);
    if (!this.listens('hold:at-risk') || !changes.some(endangersHolds)) return undefined;
    return this.#announceRisks(changes.filter(endangersHolds));
  }

  #watchesLevels(): boolean {
    return this.listens('stock:sold-out') || this.listens('stock:low') || this.listens('stock:available');
  }

  #announceCrossings(change: LevelChange): void {
    const { key, after } = change;
    const now = fromScaled(sellableOf(after));
    const before = fromScaled(sellableOf(after) - sellableOf(change));
    const level = parseLevelKey(key);
    if (level.status !== SALEABLE) return;
    const threshold = now < before ? this.#thresholdOf(level) : undefined;
    if (threshold !== undefined && before > threshold && now <= threshold) {
      this.emit('stock:low', { ...toLevelRow(key, after), threshold });
    }
    if (before > 0 && now <= 0) this.emit('stock:sold-out', toLevelRow(key, after));
    if (before <= 0 && now > 0) this.emit('stock:available', toLevelRow(key, after));
  }

  #thresholdOf(level: LevelKey): number | undefined {
    try {
      return typeof this.#lowStock === 'function' ? this.#lowStock(level) : this.#lowStock;
    } catch (error) {
      this.report('the lowStock function', error);
      return undefined;
    }
  }

  async #announceRisks(changes: readonly LevelChange[]): Promise<void> {
    for (const { key, after } of changes) {
      const holds = await openHolds(this.#journal, key, AT_RISK_ENTRIES_MAX).catch((error: unknown) => {
        this.report('finding the holds at risk', error);
        return [];
      });
      this.emit('hold:at-risk', { ...toLevelRow(key, after), holds });
    }
  }
}
