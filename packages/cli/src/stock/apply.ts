import type { CountCommand, StockLedger } from '@kucun/core';
import { fromScaled, messageOf, parseItemKey } from '@kucun/core/adapter';
import { counted } from '../terminal.ts';
import type { Plan } from './plan.ts';
import type { Portion } from './portions.ts';

/** Enough to keep the store's next batch full, and few enough that sales get their turn in between. */
const LINES_IN_FLIGHT = 10_000;

export interface Signature {
  actor?: string;
  reason?: string;
  meta?: Record<string, unknown>;
}

type Lines = CountCommand['lines'];

function linesOf(plan: Plan, { site, items }: Portion): { lines: Lines; areNew: boolean } {
  const { file, terms } = plan;
  const rows = items
    .map((item) => ({ item, index: site.items.get(item) as number }))
    .filter(({ index }) => (file.quantities[index] as number) >= (terms.kind === 'count' ? 0 : 1));
  // A dated count is compared with the books of its own time, which the plan has not seen.
  const changing = terms.countedAt === undefined ? rows.filter(({ index }) => plan.changes(index)) : rows;
  // Even with nothing to change, the id must be used up: a rerun would otherwise undo the sales made since.
  const sent = changing.length > 0 ? changing : rows.slice(0, 1);
  const lines = sent.map(({ item, index }) => {
    const line = parseItemKey(item) as Lines[number];
    line.quantity = fromScaled(file.quantities[index] as number);
    return line;
  });
  return { lines, areNew: sent.every(({ index }) => plan.isNew(index)) };
}

async function send(ledger: StockLedger, plan: Plan, portion: Portion, signature: Signature): Promise<void> {
  const { kind, countedAt } = plan.terms;
  const [{ owner, location }, { lines, areNew }] = [portion.site, linesOf(plan, portion)];
  if (lines.length === 0) return;
  const command = { ...signature, id: portion.id, owner, location, lines, countedAt };
  const opens = areNew && kind === 'count' && countedAt === undefined;
  let answer = opens ? await ledger.count({ ...command, opening: true }) : undefined;
  // An opening is stale if someone has made one of its levels since the plan.
  if (!answer?.ok) answer = await ledger[kind](command);
  // The id stands for the rows, so a conflict is another run of this import, which had other lines left to change.
  if (answer.ok || answer.reason === 'conflict') return;
  const why = answer.reason === 'stale' ? 'some of its levels were counted after --counted-at' : answer.reason;
  throw new Error(`The ledger refused rows of ${JSON.stringify(location)}: ${why}.`);
}

export async function applyPlan(
  ledger: StockLedger,
  plan: Plan,
  signature: Signature,
  advance: (rows: number) => void,
): Promise<void> {
  const failures: unknown[] = [];
  let [inFlight, done] = [0, 0];
  let wake = (): void => {};
  const drainTo = async (lines: number): Promise<void> => {
    while (inFlight > lines) await new Promise<void>((resolve) => (wake = resolve));
  };
  const start = async (portion: Portion): Promise<void> => {
    const rows = portion.items.length;
    inFlight += rows;
    try {
      await send(ledger, plan, portion, signature);
      done += rows;
      advance(rows);
    } catch (error) {
      failures.push(error);
    }
    inFlight -= rows;
    wake();
  };
  for (const portion of plan.pending) {
    await drainTo(LINES_IN_FLIGHT - portion.items.length);
    if (failures.length > 0) break;
    void start(portion);
  }
  await drainTo(0);
  if (failures.length === 0) return;
  const [cause] = failures;
  throw new Error(`${messageOf(cause)}\nStopped after ${counted(done, 'row')}. The same command goes on from there.`, {
    cause,
  });
}
