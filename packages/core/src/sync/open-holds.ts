import type { Entry, LevelRow } from '../ledger/readings.ts';
import type { StockLedger } from '../ledger/stock-ledger.ts';
import { levelKey } from '../store/keys.ts';

const REMEMBERED_MAX = 100_000;
/** Past this many new entries, reading the open holds afresh is likely to be shorter. */
const ENTRIES_BEHIND_MAX = 5000;

type Place = Pick<Entry, 'owner' | 'location'>;

function remember<Value>(map: Map<string, Value>, key: string, value: Value): void {
  if (map.size >= REMEMBERED_MAX) map.clear();
  map.set(key, value);
}

/** Which channel holds what. The journal names a hold's channel only where it is made. */
export class OpenHolds {
  readonly #ledger: StockLedger;
  readonly #channels: Map<string, string> = new Map();
  readonly #levels: Map<string, { version: number; holds: ReadonlyMap<string, number> }> = new Map();

  constructor(ledger: StockLedger) {
    this.#ledger = ledger;
  }

  note({ kind, owner, location, reservation, channel = '' }: Omit<Entry, 'changes'>): void {
    if (kind === 'reserve') remember(this.#channels, JSON.stringify([owner, location, reservation]), channel);
  }

  forget(): void {
    this.#channels.clear();
    this.#levels.clear();
  }

  /** `''` for none. */
  async channelOf({ owner, location }: Place, reservation: string): Promise<string> {
    const key = JSON.stringify([owner, location, reservation]);
    const channel =
      this.#channels.get(key) ?? (await this.#ledger.reservation({ owner, location, reservation }))?.channel ?? '';
    remember(this.#channels, key, channel);
    return channel;
  }

  /** Units by reservation, as they were at the level's version. */
  async of(level: LevelRow, channel: string): Promise<[reservation: string, units: number][]> {
    if (level.reserved === 0) return [];
    const holds = [...(await this.#holdsAt(level))];
    const channels = await Promise.all(holds.map(([reservation]) => this.channelOf(level, reservation)));
    return holds.filter((_, index) => channels[index] === channel);
  }

  /** Walks back through the history to the last look, or until the holds met explain all that is reserved. */
  async #holdsAt(level: LevelRow): Promise<ReadonlyMap<string, number>> {
    const key = levelKey(level);
    const last = this.#levels.get(key);
    if (last?.version === level.version) return last.holds;
    const isNear = last && last.version < level.version && level.version - last.version < ENTRIES_BEHIND_MAX;
    const sums = new Map(isNear ? last.holds : []);
    let unexplained = level.reserved;
    for await (const entry of this.#ledger.history(level)) {
      const { reservation, delta, level: after } = entry;
      if (after.version > level.version) continue;
      if (isNear && after.version <= last.version) break;
      this.note(entry);
      if (reservation !== undefined) sums.set(reservation, (sums.get(reservation) ?? 0) + delta.reserved);
      if (entry.kind === 'reserve') unexplained -= sums.get(reservation as string) ?? 0;
      if (!isNear && (unexplained < 1e-4 || after.reserved === delta.reserved)) break;
    }
    const holds = new Map([...sums].filter(([, units]) => units > 1e-4));
    remember(this.#levels, key, { version: level.version, holds });
    return holds;
  }
}
