import {
  type Book,
  type Command,
  type Entry,
  type Evidence,
  mayLose,
  nameOf,
  type Report,
  type Send,
} from './evidence.ts';
import type { Hold, Model } from './model.ts';

const ACCEPTED = ['ok', 'replayed'];
/** After any other outcome, nothing was written. */
const MAY_HAVE_LANDED = [...ACCEPTED, 'OUTCOME_UNKNOWN', 'CRASHED'];
const ERRORS = ['UNAVAILABLE', 'OUTCOME_UNKNOWN', 'OVERLOADED', 'CLOSED', 'CRASHED'];
const MAKES_HOLD = ['reserve', 'transfer-prepare'];

/** All that is known of one command. */
interface Case {
  readonly command: Command;
  readonly sends: readonly Send[];
  readonly book: Book;
  readonly entry: Entry | undefined;
  readonly hold: Hold | undefined;
}

/** Where Redis decides, it may take an order for new once the id has left it. The drain then counts the order once. */
function mayBeForgotten({ command, book, entry, hold }: Case, { toldAt = 0 }: Send, replayWindowMs: number): boolean {
  if (book.mode !== 'redis' || (command.kind !== 'reserve' && command.kind !== 'deduct')) return false;
  // A hold that is open stays in Redis, unless it was made before the handover.
  const handovers = book.openings.filter(({ location, at }) => location === command.location && at <= toldAt);
  const madeAt = entry?.decidedAt ?? Infinity;
  const keptFrom = handovers.some(({ at }) => at >= madeAt) ? madeAt : (hold?.endedAt ?? Infinity);
  return keptFrom + replayWindowMs <= toldAt;
}

/** For a command that was sent after it had been accepted. */
function checkReplay({ command, hold }: Case, { told = '', sentAt }: Send, report: Report): void {
  const { kind, id, reservation } = command;
  // An `extend` that has no id is a new command each time.
  if ((kind === 'extend' && id === reservation) || (kind === 'transfer-prepare' && told === 'released')) return;
  const { state, endedAt = Infinity, hasExpired } = (kind === 'reserve' && hold) || {};
  const isOver = (state === 'released' || state === 'expired') && endedAt < sentAt;
  const isTrue =
    told === 'replayed' ? !isOver : (told === 'released' && state === told) || (told === 'expired' && hasExpired);
  if (!isTrue) report('Once', `${nameOf(command)} was accepted, and later told ${told}.`);
}

/** A transfer's step that does not name its target is sent there by its source, which may have lost all of it. */
function mayBeAstray({ command }: Case, { told }: Send, books: readonly Book[]): boolean {
  const source = books.find(({ locations }) => locations.includes(command.from ?? ''));
  return Boolean(command.anywhere && source && mayLose(source)) && (told === 'unknown' || told === 'released');
}

function checkCase(known: Case, { replayWindowMs, conduct, books }: Evidence, report: Report): void {
  const { command, sends, book, entry } = known;
  const name = nameOf(command);
  const accepted = sends.filter(({ told = '' }) => ACCEPTED.includes(told));
  // A driver's own resend may find the hold that it made ended.
  const isEnd = (told: string): boolean =>
    MAKES_HOLD.includes(command.kind) && (told === 'expired' || told === 'released');
  if (entry && !sends.some(({ told = 'CRASHED' }) => MAY_HAVE_LANDED.includes(told) || isEnd(told)))
    report('Once', `${name} took effect, but was told only ${sends.map(({ told }) => told).join(', ')}.`);
  // An `extend` for good has nothing to do to a hold that never expires.
  const owed = accepted.filter(({ told }) => told === 'ok' || command.kind !== 'extend');
  const isMissing = !entry && owed.some((send) => !mayBeForgotten(known, send, replayWindowMs));
  if (isMissing && !mayLose(book)) report('Nothing lost', `${name} was accepted, but is not in the journal.`);
  if (mayLose(book)) {
    const lives = ({ process, told }: Send): boolean =>
      told === 'ok' && conduct.some((one) => one.process === process && one.state === 'running');
    const isNamed = conduct.some(({ reportedLost }) => reportedLost.includes(command.id));
    // A first step that is lost cannot be told from another that has taken its place, nor any step after two more.
    const others = book.journal.filter(({ id, kind }) => id === command.id && kind !== command.kind);
    const since = others.filter(({ committedAt }) => committedAt >= (accepted[0]?.sentAt ?? 0));
    const isReplaced = since.length > 1 || (since.length === 1 && others.length === 1);
    if (isMissing && accepted.some(lives) && !isNamed && !isReplaced)
      report('Nothing lost', `${name} was lost without a report.`);
    return;
  }
  // Until the drain, MySQL takes added stock for new. It also gets that from a process that has missed a new handover.
  const mayGoDirect = book.wasTakenBack || sends.some(({ viaRedis }) => !viaRedis);
  if (book.mode === 'redis' && command.kind.match(/^(receive|adjust)$/) && mayGoDirect) return;
  const acceptedAt = Math.min(...accepted.map(({ toldAt = 0 }) => toldAt));
  const binding = sends.filter(
    (send) => !ERRORS.includes(send.told ?? 'CRASHED') && !mayBeForgotten(known, send, replayWindowMs),
  );
  for (const send of binding)
    if (send.sentAt > acceptedAt && !mayBeAstray(known, send, books)) checkReplay(known, send, report);
  if (binding.filter(({ told }) => told === 'ok').length > 1) report('Once', `${name} was taken for new twice.`);
  if (sends.length === 1 && sends[0]?.told === 'replayed' && command.kind !== 'extend' && !book.wasTakenBack)
    report('Once', `${name} was sent once, and told that it is a replay.`);
}

/** Holds what each caller was told against the journals. */
export function checkAnswers(evidence: Evidence, model: Model, report: Report): void {
  const { books, commands, sends } = evidence;
  const entries = new Map(books.flatMap(({ journal }) => journal).map((entry) => [nameOf(entry), entry]));
  for (const command of commands) {
    const book = books.find(({ locations }) => locations.includes(command.location)) as Book;
    const hold = model.holds.get(command.id);
    const own = sends.filter((send) => send.command === command);
    checkCase({ command, sends: own, book, entry: entries.get(nameOf(command)), hold }, evidence, report);
  }
  for (const { command, told } of sends) {
    if (told && !/^[a-z]+$/.test(told) && !ERRORS.includes(told))
      report('A good guest', `${nameOf(command)} failed with ${told}.`);
  }
}

/** No loss is reported, and no location is handed over anew, unless Redis has lost something. */
export function checkFalseLosses({ books, conduct }: Evidence, report: Report): void {
  for (const { name, openings, lostWrites, wasTakenBack } of books) {
    const isRepeated = new Set(openings.map(({ location }) => location)).size < openings.length;
    if (isRepeated && !lostWrites && !wasTakenBack) report('Nothing lost', `An epoch of ${name} ended for no cause.`);
  }
  for (const { process, reportedLost } of books.some(mayLose) ? [] : conduct) {
    if (reportedLost.length > 0) report('Nothing lost', `${process} reported the loss of ${reportedLost.join(', ')}.`);
  }
}
