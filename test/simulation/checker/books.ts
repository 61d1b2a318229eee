import {
  type Amounts,
  type Book,
  type Command,
  type Entry,
  type Evidence,
  type Level,
  mayLose,
  nameOf,
  type Report,
  show,
} from './evidence.ts';
import { type Effect, Model } from './model.ts';

const NOTHING: Amounts = { onHand: 0, reserved: 0, incoming: 0 };
/** A hold that is due within this would have been waited for. */
const SOON_MS = 60_000;

/** The levels that a journal's changes add up to. */
export class Sums {
  readonly levels: Map<string, Level> = new Map();

  constructor(entries: readonly Entry[] = []) {
    for (const entry of entries) this.add(entry);
  }

  of({ location, sku }: { location: string; sku: string }): Level {
    return this.levels.get(`${location} ${sku}`) ?? { location, sku, version: 0, ...NOTHING };
  }

  add({ changes }: Entry): void {
    for (const { delta, after } of changes) {
      const { location, sku, onHand, reserved, incoming, version } = this.of(after);
      const amounts = {
        onHand: onHand + delta.onHand,
        reserved: reserved + delta.reserved,
        incoming: incoming + delta.incoming,
      };
      this.levels.set(`${location} ${sku}`, { location, sku, version: version + 1, ...amounts });
    }
  }
}

export function differ(left: Amounts, right: Amounts): boolean {
  return left.onHand !== right.onHand || left.reserved !== right.reserved || left.incoming !== right.incoming;
}

/** The callers' commands, and those that the sync client owes for the platform's orders. */
function commandsOf({ commands, orders }: Evidence): Map<string, Command> {
  const owed = orders.flatMap(({ id, location, basket, end }): Command[] => [
    { kind: 'reserve', id, location, basket, force: true },
    ...(end
      ? [{ kind: end === 'completed' ? 'commit' : 'release', id, reservation: id, location, force: true } as const]
      : []),
  ]);
  return new Map([...commands, ...owed].map((command) => [nameOf(command), command]));
}

function effectOf(entry: Entry, model: Model, commands: ReadonlyMap<string, Command>): Effect {
  const goods = commands.get(`transfer-prepare ${entry.id}`)?.basket ?? {};
  if (entry.kind === 'expire') return model.expire(entry);
  if (entry.kind === 'transfer-confirm') return new Map();
  if (entry.kind === 'transfer-expect') return model.announce(entry.id, goods);
  const command = commands.get(nameOf(entry));
  return command?.location === entry.location ? model.apply(command, entry.decidedAt, goods) : 'nobody sent it';
}

function oversells(delta: Amounts, { onHand, reserved }: Amounts, kind: string): boolean {
  if (delta.onHand < 0 && onHand < 0) return true;
  return kind !== 'adjust' && delta.onHand < delta.reserved && onHand < reserved;
}

function checkEntry(entry: Entry, where: string, effect: Effect, sums: Sums, report: Report): void {
  for (const { after } of entry.changes) {
    const sum = sums.of(after);
    if (differ(sum, after) || sum.version !== after.version)
      report('Explained', `${where} leaves ${after.sku} at ${show(after)}, but the journal adds up to ${show(sum)}.`);
  }
  if (typeof effect === 'string') return void report('Once', `${where} should have been refused: ${effect}.`);
  const deltas = new Map(entry.changes.map(({ delta, after }) => [after.sku, delta]));
  for (const sku of new Set([...deltas.keys(), ...effect.keys()])) {
    const [made, due] = [deltas.get(sku) ?? NOTHING, effect.get(sku) ?? NOTHING];
    if (differ(made, due)) report('Explained', `${where} moves ${sku} by ${show(made)}, not by ${show(due)}.`);
  }
}

function checkBook(book: Book, model: Model, commands: ReadonlyMap<string, Command>, report: Report): void {
  const sums = new Sums();
  const seen = new Set<string>();
  for (const [index, entry] of book.journal.entries()) {
    const name = nameOf(entry);
    const where = `${name} (#${index + 1} of ${book.name})`;
    if (seen.has(name)) report('Once', `${where} took effect a second time.`);
    seen.add(name);
    sums.add(entry);
    checkEntry(entry, where, effectOf(entry, model, commands), sums, report);
    for (const { delta, after } of mayLose(book) || commands.get(name)?.force ? [] : entry.changes) {
      const sum = sums.of(after);
      if (oversells(delta, sum, entry.kind)) report('No oversell', `${where} leaves ${after.sku} at ${show(sum)}.`);
    }
  }
  for (const level of book.levels) {
    if (differ(level, sums.of(level)))
      report('Explained', `${level.sku} at ${level.location} is ${show(level)}, not ${show(sums.of(level))}.`);
  }
}

/** What needs no caller to come about: expiry, a shipment's other end, and the platform's orders. */
function checkEnds({ books, orders, commands, now, hasClosed }: Evidence, model: Model, report: Report): void {
  const isSafe = (location: string): boolean =>
    !books.some((book) => mayLose(book) && book.locations.includes(location));
  for (const [id, { state, expiresAt }] of model.holds) {
    if (state === 'held' && expiresAt < now + SOON_MS) report('Copies converge', `The hold ${id} never expired.`);
  }
  for (const { id, from = '', to = '' } of commands.filter(({ kind }) => kind === 'transfer-prepare')) {
    const [isShipped, isAnnounced] = [model.transfers.get(id)?.state === 'shipped', model.arrivals.has(id)];
    if (isShipped && !isAnnounced && isSafe(to)) report('Nothing lost', `${id} was shipped, but ${to} was never told.`);
    if (isAnnounced && !isShipped && isSafe(from)) report('No oversell', `${id} is at ${to}, but never left ${from}.`);
  }
  for (const { id, location, end } of orders) {
    const { state = 'unknown' } = model.holds.get(id) ?? {};
    const right = { paid: ['held'], completed: ['committed'], cancelled: ['released', 'unknown'] }[end ?? 'paid'];
    // A stopping worker finishes the payment in hand, and leaves its cancel in the inbox.
    if (hasClosed && end === 'cancelled') right.push('held');
    if (isSafe(location) && !right.includes(state)) report('Nothing lost', `${id} is ${end ?? 'paid'}, but ${state}.`);
  }
}

/** Replays each journal against the model, and gives the model as they leave it. */
export function checkBooks(evidence: Evidence, report: Report): Model {
  const [model, commands] = [new Model(), commandsOf(evidence)];
  for (const book of evidence.books) checkBook(book, model, commands, report);
  checkEnds(evidence, model, report);
  return model;
}
