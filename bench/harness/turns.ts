import type { Contestant, Figures, Turn } from './suite.ts';

export interface Timing {
  warmUpMs: number;
  turnMs: number;
  /** Timed work for all contestants together. */
  totalMs: number;
}

/** Each caller sends its next call once the last is answered, for as long as `more` says so. */
export async function closedLoop(callers: number, more: () => boolean, call: () => Promise<void>): Promise<void> {
  const failures: unknown[] = [];
  const caller = async (): Promise<void> => {
    while (failures.length === 0 && more()) await call();
  };
  await Promise.all(Array.from({ length: callers }, () => caller().catch((error: unknown) => failures.push(error))));
  if (failures.length > 0) throw failures[0];
}

/** The clock runs until the last call is answered, so no work is counted without its time. */
export async function timedTurn(callers: number, durationMs: number, call: () => Promise<void>): Promise<Turn> {
  const latenciesMs: number[] = [];
  const startMs = performance.now();
  const timeLeft = (): boolean => performance.now() - startMs < durationMs;
  await closedLoop(callers, timeLeft, async () => {
    const sentMs = performance.now();
    await call();
    latenciesMs.push(performance.now() - sentMs);
  });
  return { count: latenciesMs.length, elapsedMs: performance.now() - startMs, latenciesMs };
}

/** Several processes' simultaneous turns as one. */
export async function together(turns: Promise<Turn>[]): Promise<Turn> {
  const parts = await Promise.all(turns);
  return {
    count: sum(parts.map((part) => part.count)),
    elapsedMs: Math.max(...parts.map((part) => part.elapsedMs)),
    latenciesMs: parts.flatMap((part) => part.latenciesMs),
  };
}

/** Every other round runs backwards, so that drift and a neighbour's leftover work fall on all alike. */
export async function alternate(contestants: Contestant[], timing: Timing): Promise<Figures[]> {
  for (const contestant of contestants) await contestant.turn(timing.warmUpMs);
  const entries = contestants.map((contestant) => ({ contestant, turns: [] as Turn[] }));
  const rounds = Math.max(2, Math.round(timing.totalMs / timing.turnMs / contestants.length));
  for (let round = 0; round < rounds; round++) {
    for (const { contestant, turns } of round % 2 === 0 ? entries : entries.toReversed()) {
      turns.push(await contestant.turn(timing.turnMs));
    }
  }
  return entries.map(({ contestant, turns }) => figuresOf(contestant.name, turns));
}

function figuresOf(name: string, turns: Turn[]): Figures {
  const count = sum(turns.map((turn) => turn.count));
  const rates = turns.map((turn) => (turn.count * 1000) / turn.elapsedMs);
  const latenciesMs = Float64Array.from(turns.flatMap((turn) => turn.latenciesMs)).sort();
  const percentile = (share: number): number => latenciesMs[Math.ceil(latenciesMs.length * share) - 1] ?? Number.NaN;
  return {
    name,
    count,
    perSecond: (count * 1000) / sum(turns.map((turn) => turn.elapsedMs)),
    slowestTurnPerSecond: Math.min(...rates),
    fastestTurnPerSecond: Math.max(...rates),
    p50Ms: percentile(0.5),
    p99Ms: percentile(0.99),
  };
}

export function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}
