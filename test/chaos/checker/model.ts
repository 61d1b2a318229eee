import { type Command, type Delta, type Entry, KIT, type Level, type Line, levelName, sellable } from './evidence.ts';
import type { Breach } from './findings.ts';

type Amounts = Map<string, number>;

interface Hold {
  state: 'held' | 'expired' | 'ended';
  expiresAt: number | null;
  open: Amounts;
  refundable: Amounts;
}

interface Transfer {
  state: 'prepared' | 'cancelled' | 'shipped';
  at: number;
  lines: Amounts;
}

const [ON_HAND, RESERVED, INCOMING, SAFETY, ALLOWANCE, VERSION] = [0, 1, 2, 3, 4, 5] as const;
const available = (level: Level): number => level[ON_HAND] - level[RESERVED];
const onHand = (level: Level): number => level[ON_HAND];

function add(amounts: Amounts, sku: string, quantity: number): void {
  const sum = (amounts.get(sku) ?? 0) + quantity;
  if (sum === 0) amounts.delete(sku);
  else amounts.set(sku, sum);
}

export function amountsOf(lines: readonly Line[] = []): Amounts {
  const amounts: Amounts = new Map();
  for (const { sku, quantity } of lines) {
    if (sku !== KIT.sku) add(amounts, sku, quantity);
    else for (const part of KIT.parts) add(amounts, part.sku, part.quantity * quantity);
  }
  return amounts;
}

/** The manual's rules, written again: it works out what each command should have done, and whether it was allowed. */
export class Model {
  readonly levels: Map<string, Level> = new Map();
  readonly holds: Map<string, Hold> = new Map();
  readonly transfers: Map<string, Transfer> = new Map();
  readonly deliveries: Map<string, { at: number; lines: Amounts }> = new Map();
  readonly #inbound: Map<string, Amounts> = new Map();
  readonly #breach: (breach: Breach, entry: Entry, why: string) => void;
  #entry!: Entry;
  #due: Map<string, Delta> = new Map();

  constructor(breach: (breach: Breach, entry: Entry, why: string) => void) {
    this.#breach = breach;
  }

  level(name: string): Level {
    return this.levels.get(name) ?? [0, 0, 0, 0, 0, 0];
  }

  /** Levels follow the entry even where it is wrong, so that one fault is one finding. */
  apply(entry: Entry, command: Command): void {
    this.#entry = entry;
    this.#due = new Map();
    this.#act(command);
    for (const [name, ...made] of entry.changes) {
      const due = this.#due.get(name) ?? [0, 0, 0, 0, 0];
      this.#due.delete(name);
      const level = this.level(name);
      if (due.some((amount, field) => amount !== made[field])) this.#wrong(`moved ${name} by ${made}, not ${due}`);
      for (const field of [ON_HAND, RESERVED, INCOMING, SAFETY, ALLOWANCE]) level[field] += made[field];
      if (++level[VERSION] !== made[VERSION]) this.#wrong(`took ${name} for version ${made[VERSION] - 1}`);
      this.levels.set(name, level);
    }
    for (const [name, due] of this.#due) if (due.some(Boolean)) this.#wrong(`did not move ${name} by ${due}`);
  }

  #wrong(why: string): void {
    this.#breach('unexplained', this.#entry, why);
  }

  #here(sku: string, status?: string): Level {
    return this.level(levelName(this.#entry.location, sku, status));
  }

  #move(sku: string, field: number, amount: number, status?: string): void {
    const name = levelName(this.#entry.location, sku, status);
    const due = this.#due.get(name) ?? [0, 0, 0, 0, 0];
    due[field] = (due[field] as number) + amount;
    this.#due.set(name, due);
  }

  #moveAll(amounts: Amounts, field: number, sign: 1 | -1): void {
    for (const [sku, quantity] of amounts) this.#move(sku, field, sign * quantity);
  }

  #need(amounts: Iterable<[string, number]>, measure: (level: Level) => number, status?: string): void {
    for (const [sku, quantity] of amounts) {
      const there = measure(this.#here(sku, status));
      if (quantity > 0 && quantity > there)
        this.#breach('oversold', this.#entry, `took ${quantity} ${sku} of ${there}`);
    }
  }

  #takeFrom(stock: Amounts, amounts: Amounts): void {
    for (const [sku, quantity] of amounts) {
      if (quantity > (stock.get(sku) ?? 0)) this.#wrong(`exceeds what is left of ${sku}`);
      add(stock, sku, -quantity);
    }
  }

  #act(command: Command): void {
    const { kind, lines = [] } = command;
    if (kind.startsWith('transfer-') || kind.startsWith('purchase-')) this.#onTheRoad(command);
    else if (kind === 'reserve' || kind === 'deduct') this.#sell(command);
    else if (command.reservation ?? command.deduct) this.#step(command);
    else for (const line of lines) this.#onTheShelf(command, line);
  }

  #onTheShelf({ kind, countedAt }: Command, { sku, quantity, status, to, version, safety, allowance }: Line): void {
    const level = this.#here(sku, status);
    if (kind === 'policy') {
      this.#move(sku, SAFETY, (safety ?? level[SAFETY]) - level[SAFETY]);
      this.#move(sku, ALLOWANCE, (allowance ?? level[ALLOWANCE]) - level[ALLOWANCE]);
    } else if (kind === 'count') {
      if (version !== undefined && version !== level[VERSION]) this.#wrong('is a stale count');
      // What a dated count should move is not worked out here: it has to happen once, and to add up.
      const moved = countedAt === undefined ? quantity - level[ON_HAND] : this.#entry.changes[0]?.[1];
      this.#move(sku, ON_HAND, moved ?? 0);
    } else if (to) {
      this.#need([[sku, quantity]], available, status);
      this.#move(sku, ON_HAND, -quantity, status);
      this.#move(sku, ON_HAND, quantity, to.status);
    } else {
      this.#need([[sku, -quantity]], onHand);
      this.#move(sku, ON_HAND, quantity);
    }
  }

  #sell({ kind, id, lines, force, ttlMs }: Command): void {
    const amounts = amountsOf(lines);
    const name = `${this.#entry.location} ${id}`;
    if (this.holds.has(name)) this.#breach('twice', this.#entry, 'uses an id that is taken');
    if (!force) this.#need(amounts, sellable);
    if (kind === 'deduct') {
      this.#moveAll(amounts, ON_HAND, -1);
      this.holds.set(name, { state: 'ended', expiresAt: null, open: new Map(), refundable: amounts });
    } else {
      this.#moveAll(amounts, RESERVED, 1);
      this.holds.set(name, { state: 'held', expiresAt: this.#after(ttlMs), open: amounts, refundable: new Map() });
    }
  }

  #after(ttlMs: number | null | undefined): number | null {
    return typeof ttlMs === 'number' ? this.#entry.at + ttlMs : null;
  }

  #step(command: Command): void {
    const { kind, lines, late, force } = command;
    const name = `${this.#entry.location} ${command.reservation ?? command.deduct}`;
    const hold = this.holds.get(name);
    if (kind === 'withdraw') {
      if (hold?.state === 'held') this.#moveAll(hold.open, RESERVED, -1);
      this.holds.delete(name);
    } else if (!hold) {
      if (kind !== 'release') this.#wrong('acts on no hold');
      this.holds.set(name, { state: 'ended', expiresAt: null, open: new Map(), refundable: new Map() });
    } else if (kind === 'refund') {
      const amounts = lines ? amountsOf(lines) : new Map(hold.refundable);
      this.#takeFrom(hold.refundable, amounts);
      for (const [sku, quantity] of amounts) this.#move(sku, ON_HAND, quantity, lines?.[0]?.status);
    } else if (hold.state === 'held' || (hold.state === 'expired' && kind === 'commit' && (late || force))) {
      this.#stepOn(hold, command);
    } else {
      this.#breach('twice', this.#entry, `acts on a hold that has ${hold.state}`);
    }
  }

  #stepOn(hold: Hold, command: Command): void {
    const { kind } = command;
    const isDue = hold.expiresAt !== null && hold.expiresAt <= this.#entry.at;
    if (hold.state === 'held' && isDue !== (kind === 'expire')) this.#wrong(`meets a hold due at ${hold.expiresAt}`);
    if (kind === 'extend') {
      hold.expiresAt = this.#after(command.ttlMs);
    } else if (kind === 'expire') {
      this.#moveAll(hold.open, RESERVED, -1);
      hold.state = 'expired';
    } else if (kind === 'amend') {
      const wanted = amountsOf(command.lines);
      const more = [...wanted].map(([sku, quantity]): [string, number] => [sku, quantity - (hold.open.get(sku) ?? 0)]);
      this.#need(more, sellable);
      this.#moveAll(hold.open, RESERVED, -1);
      this.#moveAll(wanted, RESERVED, 1);
      hold.open = wanted;
    } else {
      this.#settle(hold, command);
    }
  }

  #settle(hold: Hold, { kind, lines, final, force }: Command): void {
    const amounts = lines ? amountsOf(lines) : new Map(hold.open);
    if (kind === 'commit') {
      if (!force) this.#need(amounts, onHand);
      if (!force && hold.state === 'expired') this.#need(amounts, sellable);
      this.#moveAll(amounts, ON_HAND, -1);
      for (const [sku, quantity] of amounts) add(hold.refundable, sku, quantity);
    }
    if (hold.state === 'held') this.#moveAll(final ? hold.open : amounts, RESERVED, -1);
    this.#takeFrom(hold.open, amounts);
    if (final || hold.open.size === 0) hold.state = 'ended';
  }

  #onTheRoad(command: Command): void {
    const { kind, location, id, lines } = command;
    const name = `${location} ${id}`;
    const step = kind.slice(kind.indexOf('-') + 1);
    if (kind === 'purchase-expect') return void this.#expect(name, amountsOf(lines));
    if (kind === 'transfer-expect') return void this.#deliver(name);
    if (step !== 'receive' && step !== 'close') return void this.#atSource(name, step, lines);
    const left = this.#inbound.get(name) ?? new Map();
    const amounts = lines ? amountsOf(lines) : new Map(left);
    this.#takeFrom(left, amounts);
    this.#moveAll(amounts, INCOMING, -1);
    if (step === 'receive') this.#moveAll(amounts, ON_HAND, 1);
  }

  /** Where Redis decides, each location is drained by itself, so this may come before its shipment. The end compares them. */
  #deliver(name: string): void {
    const lines = this.#entry.changes.map(([level, , , quantity]) => ({
      sku: level.split('/')[1] as string,
      quantity,
    }));
    this.deliveries.set(name, { at: this.#entry.at, lines: amountsOf(lines) });
    this.#expect(name, amountsOf(lines));
  }

  #expect(name: string, amounts: Amounts): void {
    if (this.#inbound.has(name)) this.#breach('twice', this.#entry, 'is already expected');
    this.#inbound.set(name, new Map(amounts));
    this.#moveAll(amounts, INCOMING, 1);
  }

  #atSource(name: string, step: string, lines: Line[] | undefined): void {
    const before = this.transfers.get(name);
    const amounts = lines ? amountsOf(lines) : (before?.lines ?? new Map());
    const allowedAfter = { prepare: [undefined], cancel: [undefined, 'prepared'], ship: ['prepared'] }[step];
    if (allowedAfter && !(allowedAfter as unknown[]).includes(before?.state)) this.#wrong(`follows ${before?.state}`);
    if (step === 'prepare') {
      this.#need(amounts, available);
      this.#moveAll(amounts, RESERVED, 1);
      this.transfers.set(name, { state: 'prepared', at: this.#entry.at, lines: amounts });
    } else {
      if (before) this.#moveAll(before.lines, RESERVED, -1);
      if (step === 'ship') this.#need(amounts, onHand);
      if (step === 'ship') this.#moveAll(amounts, ON_HAND, -1);
      this.transfers.set(name, {
        state: step === 'ship' ? 'shipped' : 'cancelled',
        at: this.#entry.at,
        lines: amounts,
      });
    }
  }
}
