import type { Calls, Sent } from './calls.ts';
import { type Book, type Command, type Ending, type Entry, entryKey, type Fault, levelName } from './evidence.ts';
import type { Breach, Findings } from './findings.ts';
import { Losses } from './losses.ts';
import { amountsOf, Model } from './model.ts';

/** Entries that move nothing, and that the ledger makes for its own ends. */
const BOOKKEEPING = new Set(['kit', 'sourcing', 'count-start', 'transfer-confirm']);
const REFUSALS = ['insufficient', 'expired', 'released', 'committed', 'exceeds', 'stale', 'closed'];
const NOTHING_WRITTEN = new Set([...REFUSALS, 'rolled-back', 'UNAVAILABLE', 'OVERLOADED', 'TRANSACTION_ABORTED']);
const MAY_HAVE_WRITTEN = new Set(['ok', 'OUTCOME_UNKNOWN', undefined]);

/** Judges one book: its journal, entry by entry, against what its callers sent and were told. */
export class BookJudge {
  readonly model: Model = new Model((breach, entry, why) =>
    this.#breach(breach, entry.at, `${entryKey(entry)}at position ${entry.position} ${why}`),
  );
  /** Counts of what happened, which show that the run exercised what it judged. */
  readonly tally: Record<string, number> = {};
  readonly #book: Book;
  readonly #calls: Calls;
  readonly #findings: Findings;
  readonly #losses: Losses;
  /** The lines of each part of each sourced order. */
  readonly #parts: Map<string, Map<string, Entry>> = new Map();
  readonly #sourced: Map<string, Sent> = new Map();
  #position = 0;

  constructor(book: Book, calls: Calls, faults: readonly Fault[], findings: Findings) {
    this.#book = book;
    this.#calls = calls;
    this.#findings = findings;
    this.#losses = new Losses(book === 'flash' ? faults : [], calls);
    for (const sent of calls.commands.values()) {
      if (sent.command.kind === 'sourcing') this.#sourced.set(sent.command.id as string, sent);
    }
  }

  read(entry: Entry): void {
    if (entry.position !== ++this.#position) this.#add('unexplained', `the journal jumps to ${entry.position}`);
    this.#position = entry.position;
    this.#count(`entries: ${entry.kind}`);
    const { kind, id, location } = entry;
    this.model.apply(entry, (!BOOKKEEPING.has(kind) && this.#commandOf(entry)) || { kind: 'none', id, location });
  }

  finish({ record, orders }: Ending): void {
    const placed = new Set(orders);
    for (const [id, sent] of this.#sourced) this.#countParts(id, sent);
    for (const [key, sent] of this.#calls.commands) {
      this.#judgeAnswers(key, sent);
      if (sent.command.hosted && placed.has(sent.command.id as string) !== sent.applied > 0)
        this.#add(sent.applied ? 'phantom' : 'missing', `${key}and its host's order were not committed together`);
    }
    const levels = record[this.#book];
    for (const name of new Set([...Object.keys(levels), ...this.model.levels.keys()])) {
      if (String(levels[name]) !== String(this.model.levels.get(name)))
        this.#add('unexplained', `${name} is ${levels[name]}, and its journal gives ${this.model.levels.get(name)}`);
    }
    this.#judgeLeftovers();
  }

  #judgeLeftovers(): void {
    for (const [name, { state, expiresAt }] of this.model.holds) {
      if (state === 'held' && expiresAt !== null) this.#add('unfinished', `the hold ${name} never expired`);
    }
    this.#judgeTransfers();
    for (const at of this.#calls.lossEvents) {
      if (!this.#losses.isNear(at)) this.#add('misinformed', `store:lost was raised at ${at}, and nothing was lost`);
    }
  }

  #judgeTransfers(): void {
    const { transfers, deliveries } = this.model;
    const text = (lines: Map<string, number>): string => String([...lines].sort());
    for (const [name, { state, at }] of transfers) {
      if (state !== 'shipped' || deliveries.has(name)) continue;
      if (this.#losses.isNear(at)) this.#count('lost with Redis: a delivery');
      else this.#add('unfinished', `the transfer ${name} never reached its target`);
    }
    for (const [name, { at, lines }] of deliveries) {
      const sent = transfers.get(name);
      if (sent?.state !== 'shipped') this.#breach('phantom', at, `the transfer ${name} arrived, and was not shipped`);
      else if (text(sent.lines) !== text(lines)) this.#add('unexplained', `the transfer ${name} changed on the road`);
    }
  }

  #commandOf(entry: Entry): Command | undefined {
    const { kind, id, location, from, reason } = entry;
    if (kind === 'expire') return { kind, location, reservation: id };
    if (kind === 'transfer-expect') return { kind, id, location: from as string };
    const order = this.#sourced.get(id)?.command;
    if (order && (kind === 'reserve' || reason === 'sourcing withdrawn')) return this.#partOf(order, entry);
    const sent = this.#calls.commands.get(entryKey(entry));
    if (sent) sent.applied++;
    else this.#add('phantom', `nobody sent ${entryKey(entry)}`);
    return sent?.command;
  }

  /** The ledger chooses a sourced order's parts, so they are taken from the journal, and summed at the end. */
  #partOf(order: Command, entry: Entry): Command {
    const { id, location, changes } = entry;
    const parts = this.#parts.get(id) ?? new Map<string, Entry>();
    this.#parts.set(id, parts);
    if (entry.kind !== 'reserve') {
      parts.delete(location);
      return { kind: 'withdraw', location, reservation: id };
    }
    parts.set(location, entry);
    const lines = changes.map(([level, , quantity]) => ({ sku: level.split('/')[1] as string, quantity }));
    return { ...order, kind: 'reserve', location, lines };
  }

  #countParts(id: string, sent: Sent): void {
    const parts = [...(this.#parts.get(id)?.values() ?? [])];
    sent.applied = Math.min(1, parts.length);
    for (const [sku, quantity] of parts.length > 0 ? amountsOf(sent.command.lines) : []) {
      const held = parts.flatMap(({ location, changes }) =>
        changes.filter(([level]) => level === levelName(location, sku)),
      );
      const sum = held.reduce((total, [, , reserved]) => total + reserved, 0);
      if (sum !== quantity) this.#add('unexplained', `the sourced order ${id} holds ${sum} ${sku}, not ${quantity}`);
    }
  }

  #judgeAnswers(key: string, sent: Sent): void {
    const { calls, applied } = sent;
    const outcomes = calls.map(({ outcome }) => outcome);
    const story = (): string =>
      `${key}(${calls.map((call) => `${call.caller} at ${call.sentAt}: ${call.outcome}`).join(', ')})`;
    this.#count('commands');
    if (calls.some(({ caller }) => caller !== calls[0]?.caller)) this.#count('commands sent by several processes');
    for (const { outcome, sentAt } of calls) {
      this.#count(`told: ${outcome ?? 'nothing'}`);
      const foreseen =
        outcome === 'replayed' || MAY_HAVE_WRITTEN.has(outcome) || NOTHING_WRITTEN.has(outcome as string);
      // No story reuses an id, or names a hold that it was not told of.
      if (!foreseen) this.#breach('misinformed', sentAt, story());
    }
    if (applied > 1) this.#add('twice', `the journal has ${applied} of ${story()}`);
    if (applied > 0 && !outcomes.some((outcome) => MAY_HAVE_WRITTEN.has(outcome))) this.#add('phantom', story());
    const firsts = outcomes.filter((outcome) => outcome === 'ok').length;
    if (applied >= Math.max(firsts, outcomes.includes('replayed') ? 1 : 0)) return;
    const excuse = this.#losses.accountFor(sent);
    if (excuse) this.#count(`lost with Redis: ${excuse}`);
    else this.#add(applied > 0 ? 'twice' : 'missing', story());
  }

  /** Around a loss, the flash book may sell what is gone, and may not know what it had acknowledged. */
  #breach(breach: Breach, at: number, example: string): void {
    const givenUp = breach === 'oversold' || breach === 'phantom' || breach === 'misinformed';
    if (givenUp && this.#losses.isNear(at)) this.#count(`around a loss: ${breach}`);
    else this.#add(breach, example);
  }

  #add(breach: Breach, example: string): void {
    this.#findings.add(breach, `${this.#book}: ${example}`);
  }

  #count(what: string): void {
    this.tally[what] = (this.tally[what] ?? 0) + 1;
  }
}
