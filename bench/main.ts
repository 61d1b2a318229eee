import { readdirSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { machine, printRatios } from './harness/report.ts';
import { Run, type Settings } from './harness/run.ts';
import { serverVersions, stopServers } from './harness/servers.ts';
import type { Scenario, Suite } from './harness/suite.ts';

const usage: string = `Usage: npm run bench -- [suite] [scenario ...] [flags]

  --quick        short turns and small data sets, for tuning
  --only a,b     these contestants alone
  --seconds N    timed work in a scenario, shared among its contestants
  --turn-ms N    the length of a turn
  --scale N      multiplies the size of large data sets
  --help         this text and every scenario
`;

const full: Settings = { warmUpMs: 1500, turnMs: 600, totalMs: 12_000, scale: 1, only: undefined };
const quick: Settings = { warmUpMs: 300, turnMs: 200, totalMs: 2000, scale: 0.02, only: undefined };

class UsageError extends Error {}

function positive(flag: string, text: string | undefined, otherwise: number): number {
  const value = Number(text ?? otherwise);
  if (value > 0 && Number.isFinite(value)) return value;
  throw new UsageError(`--${flag} takes a number above 0, not "${text}".`);
}

function readArguments(): { names: string[]; settings: Settings; help: boolean } {
  const text = { type: 'string' } as const;
  const flag = { type: 'boolean' } as const;
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: { quick: flag, help: flag, only: text, seconds: text, 'turn-ms': text, scale: text },
  });
  const base = values.quick ? quick : full;
  const settings: Settings = {
    warmUpMs: base.warmUpMs,
    turnMs: positive('turn-ms', values['turn-ms'], base.turnMs),
    totalMs: positive('seconds', values.seconds, base.totalMs / 1000) * 1000,
    scale: positive('scale', values.scale, base.scale),
    only: values.only?.split(','),
  };
  return { names: positionals, settings, help: values.help ?? false };
}

function pick(kind: string, known: string[], asked: string[]): string[] {
  const unknown = asked.find((name) => !known.includes(name));
  if (unknown !== undefined)
    throw new UsageError(`There is no ${kind} "${unknown}". Choose from: ${known.join(', ')}.`);
  return asked.length > 0 ? asked : known;
}

/** Imports only the suites that were asked for. */
async function findScenarios(names: string[]): Promise<Map<string, Scenario>> {
  const folder = new URL('./suites/', import.meta.url);
  const suiteNames = readdirSync(folder).flatMap((file) => (file.endsWith('.ts') ? [file.slice(0, -3)] : []));
  const scenarios = new Map<string, Scenario>();
  for (const suiteName of pick('suite', suiteNames, names.slice(0, 1))) {
    const suite: Suite = (await import(new URL(`${suiteName}.ts`, folder).href)).default;
    for (const name of pick('scenario', Object.keys(suite), names.slice(1))) {
      scenarios.set(`${suiteName} ${name}`, suite[name] as Scenario);
    }
  }
  return scenarios;
}

async function runScenarios(scenarios: Map<string, Scenario>, settings: Settings): Promise<void> {
  const run = new Run(settings);
  let interrupted = false;
  const interrupt = async (): Promise<void> => {
    interrupted = true;
    await run.cleanUp().finally(stopServers);
    process.exit(130);
  };
  process.on('SIGINT', interrupt).on('SIGTERM', interrupt);
  for (const [name, scenario] of scenarios) {
    console.log(`### ${name}\n\n${scenario.about}\n`);
    await scenario.run(run).catch((error: unknown) => {
      if (!interrupted) console.error(`${name} failed:`, error);
      process.exitCode = 1;
    });
    await run.cleanUp();
    if (interrupted) return;
  }
  console.log('### Targets\n');
  if (run.ratios.length > 0) printRatios(run.ratios);
  console.log(`${[machine(), ...serverVersions].join('; ')}. Took ${Math.round(process.uptime())} s.`);
  if (settings.only || settings.scale < full.scale || settings.totalMs < full.totalMs) {
    console.log('This was a reduced run: its figures are for tuning only.');
  }
}

try {
  const { names, settings, help } = readArguments();
  const scenarios = await findScenarios(names);
  if (help)
    console.log([usage, ...[...scenarios].map(([name, { about }]) => `  ${name.padEnd(26)} ${about}`)].join('\n'));
  else await runScenarios(scenarios, settings);
} catch (error) {
  const misuse = error instanceof UsageError || String((error as { code?: string }).code).startsWith('ERR_PARSE_ARGS');
  if (!misuse) throw error;
  console.error(`${(error as Error).message}\n\n${usage}`);
  process.exitCode = 2;
} finally {
  await stopServers();
}
