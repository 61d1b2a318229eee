import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { Redis } from 'ioredis';
import { describe, expect, onTestFinished, test } from 'vitest';
import { describeWith, serverUrl } from '../servers/index.ts';
import type { Catch, Findings } from './probe.ts';
import type { Exchange } from './redis/server.ts';
import { TAMPERS } from './tampers.ts';

const SEEDS = 200;
const PATIENT = { timeout: 300_000 };
const path = (relative: string): string => fileURLToPath(new URL(relative, import.meta.url));

/** In a process of its own, since a seed takes over the timers. */
function run(program: string, ...args: string[]): Promise<{ code: unknown; output: string }> {
  const all = ['--import', path('../../scripts/source.mjs'), path(program), ...args];
  return new Promise((resolve) =>
    execFile(process.execPath, all, { maxBuffer: 2 ** 28, ...PATIENT }, (error, stdout, stderr) =>
      resolve({ code: error ? error.code : 0, output: error ? stdout + stderr : stdout }),
    ),
  );
}

let probing: Promise<Findings> | undefined;
function findings(): Promise<Findings> {
  probing ??= run('probe.ts').then(({ code, output }) => (code === 0 ? JSON.parse(output) : expect.fail(output)));
  return probing;
}

describe('the simulation', PATIENT, () => {
  test(`finds the six promises kept in ${SEEDS} seeds`, async () => {
    const { code, output } = await run('main.ts', '--seeds', String(SEEDS), '--failures', '3');
    expect(code, output).toBe(0);
    expect(output).toContain(`${SEEDS} seeds, 0 failed`);
    for (const fault of ['crash', 'pause', 'lost reply', 'late', 'failover', 'take back'])
      expect(output).toContain(fault);
  });

  test.each(Object.entries(TAMPERS))('catches a record that %s', async (name, { breaks }) => {
    const violations = (await findings()).catches[name]?.violations ?? [];
    expect(violations.map(({ promise }) => promise)).toContain(breaks);
  });

  test('prints the seed of a failure, which gives the same trace in a new process as after other seeds', async () => {
    const { seed, trace, violations } = (await findings()).catches['forgets-refunds'] as Catch;
    const { code, output } = await run('main.ts', '--seed', String(seed), '--tamper', 'forgets-refunds');
    expect(code).toBe(1);
    expect(trace.length).toBeGreaterThan(50);
    expect(output.split('\n').slice(0, trace.length)).toEqual(trace);
    expect(output).toContain(`Seed ${seed} failed. To replay it: npm run simulate -- --seed ${seed}`);
    expect(output).toContain(violations[0]?.detail);
  });

  test('has a checker that imports nothing but itself', () => {
    const sources = readdirSync(path('checker')).map((file) => readFileSync(path(`checker/${file}`), 'utf8'));
    const imports = sources.flatMap((source) => source.match(/from '.*'/g) ?? []);
    expect(imports).not.toEqual([]);
    expect(imports.filter((from) => !/^from '\.\/\w+\.ts'$/.test(from))).toEqual([]);
  });
});

/** A script is given the simulation's time in place of the server's. */
function onRealServer({ at, command, args }: Exchange, prefix: string): string[] {
  const [source = '', ...rest] = args.map((arg) => arg.replace(/^kucun:/, prefix));
  const time = `{ '${Math.floor(at / 1000)}', '${(at % 1000) * 1000}' }`;
  return [command, ...(args.length > 0 ? [source.replaceAll("redis.call('TIME')", time)] : []), ...rest];
}

/** Neither the fields of a hash nor those of a JSON object have an order. */
function comparable(command: string, reply: unknown): unknown {
  if (command === 'hscan') return (reply as string[][]).flat().sort();
  return command === 'eval' && typeof reply === 'string' ? JSON.parse(reply) : reply;
}

describeWith('redis', "the simulation's Redis", () => {
  test('gives the replies of a real one to all that some seeds ask', PATIENT, async () => {
    const prefix = `simulation-${randomUUID()}:`;
    const redis = new Redis(await serverUrl('redis'));
    onTestFinished(async () => {
      for await (const keys of redis.scanStream({ match: `${prefix}*`, count: 10_000 }))
        if (keys.length > 0) await redis.del(keys);
      redis.disconnect();
    });
    const { logs } = await findings();
    const keys = logs.flat().map(({ args }) => args[2]);
    for (const ofMode of [':state', ':levels']) expect(keys.some((key) => key?.endsWith(ofMode))).toBe(true);
    for (const [index, log] of logs.entries()) {
      const replies = await Promise.all(
        log.map(async (exchange) => {
          const [command = '', ...args] = onRealServer(exchange, `${prefix}${index}:`);
          return comparable(command, await redis.call(command, ...args));
        }),
      );
      expect(replies).toEqual(log.map(({ command, reply }) => comparable(command, reply)));
    }
  });
});
