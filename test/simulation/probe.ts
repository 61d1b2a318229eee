// What simulation.test.ts needs beside the command line, from one process and as JSON.
import type { Violation } from './checker/evidence.ts';
import { LOSS_NAMES } from './faults.ts';
import type { Exchange } from './redis/server.ts';
import { simulate } from './simulate.ts';
import { TAMPERS } from './tampers.ts';

const SEEDS_MAX = 60;
const LOGS = 5;

export interface Catch {
  readonly seed: number;
  readonly violations: readonly Violation[];
  readonly trace: readonly string[];
}

export interface Findings {
  /** By tamper, the first seed on which the checker sees its promise broken. */
  readonly catches: Record<string, Catch | undefined>;
  /** All that Redis was asked and said, in seeds where it lost nothing. */
  readonly logs: Exchange[][];
}

const findings: Findings = { catches: {}, logs: [] };
for (let seed = 1; seed <= SEEDS_MAX && findings.logs.length < LOGS; seed++) {
  const log: Exchange[] = [];
  const { counts } = await simulate(seed, { onExchange: (exchange) => log.push(exchange) });
  if (LOSS_NAMES.every((name) => !counts[name])) findings.logs.push(log);
}
for (const [name, { breaks, tamper }] of Object.entries(TAMPERS)) {
  for (let seed = 1; seed <= SEEDS_MAX && !findings.catches[name]; seed++) {
    const trace: string[] = [];
    const { violations } = await simulate(seed, { tamper, print: (line) => trace.push(line) });
    if (violations.some(({ promise }) => promise === breaks)) findings.catches[name] = { seed, violations, trace };
  }
}
process.stdout.write(JSON.stringify(findings));
