import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { indexPrefix } from '../../packages/adapter-es/test/fixture.ts';
import { createDatabase, describeWith, serverUrl } from '../servers/index.ts';
import { LIMITS } from './all.ts';

const isHeavy = import.meta.env.MODE === 'heavy';
const LIGHT = { heapMb: 256, timeoutMs: 180_000, refusalCpuMs: 5000 };
const HEAVY = { timeoutMs: 900_000, refusalCpuMs: 120_000 };

/** The refusal is judged by CPU time, which a busy machine does not stretch. */
async function tryLimits(names, { heapMb, timeoutMs, refusalCpuMs }, variables = {}) {
  const scratch = mkdtempSync(join(tmpdir(), 'kucun-limits-'));
  onTestFinished(() => rmSync(scratch, { recursive: true }));
  const args = [`--max-old-space-size=${heapMb}`, '--import', './scripts/source.mjs', 'test/limits/child.ts', ...names];
  const env = { ...process.env, ...variables, SCRATCH: scratch };
  const { stdout } = await promisify(execFile)(process.execPath, args, { env, timeout: timeoutMs });
  const results = stdout.trim().split('\n').map(JSON.parse);
  expect(results.map(({ name }) => name)).toEqual(names);
  for (const { name, at, past, peakRssMb } of results) {
    if (isHeavy) console.log(`${name}: ${at.cpuMs} ms of CPU, refused in ${past.cpuMs} ms, peak RSS ${peakRssMb} MB`);
    expect.soft(at.failure, `at the limit of ${name}`).toBeUndefined();
    expect.soft(past.failure ?? 'taken', `past the limit of ${name}`).toMatch(LIMITS[name].refusal);
    expect.soft(past.cpuMs, `refusing ${name}`).toBeLessThan(refusalCpuMs);
  }
}

const light = Object.keys(LIMITS).filter((name) => !LIMITS[name].heapMb);
const heavy = Object.keys(LIMITS).filter((name) => isHeavy && LIMITS[name].heapMb);
const needsServers = (name) => /MySQL|Redis|search server/.test(name);

test('each light limit works at its value, and refuses past it', { timeout: LIGHT.timeoutMs }, () =>
  tryLimits(light, LIGHT),
);

for (const name of heavy.filter((name) => !needsServers(name))) {
  test(name, { timeout: HEAVY.timeoutMs }, () => tryLimits([name], { ...HEAVY, ...LIMITS[name] }));
}

if (isHeavy) {
  describeWith(['mysql', 'redis', 'search'], 'on real servers', () => {
    test.each(heavy.filter(needsServers))('%s', { timeout: HEAVY.timeoutMs }, async (name) => {
      const database = await createDatabase();
      onTestFinished(() => database.drop());
      const urls = { MYSQL_URL: database.url, REDIS_URL: serverUrl('redis'), SEARCH_URL: serverUrl('search') };
      await tryLimits([name], { ...HEAVY, ...LIMITS[name] }, { ...urls, INDEX_PREFIX: indexPrefix() });
    });
  });
}
