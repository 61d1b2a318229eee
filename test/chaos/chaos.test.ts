import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { describeWith, serverUrl } from '../servers/index.ts';
import { runChaos, SHORT } from './chaos.ts';
import { judge } from './checker/judge.ts';
import { trendsOf } from './footprint.ts';

const newDirectory = () => mkdtempSync(join(tmpdir(), 'kucun-chaos-'));

describeWith(['private mysql', 'private redis', 'search'], 'four processes through a fault of every kind', () => {
  let directory: string;
  let verdict: Awaited<ReturnType<typeof judge>>;

  beforeAll(async () => {
    directory = newDirectory();
    verdict = await runChaos({ ...SHORT, seed: 1, directory, searchUrl: serverUrl('search'), log: () => {} });
  }, 400_000);

  afterAll(() => {
    if (verdict && Object.keys(verdict.breaches).length === 0) rmSync(directory, { recursive: true });
  });

  test('keep every promise', () => {
    expect(verdict.breaches, `The evidence is in ${directory}`).toEqual({});
    for (const what of ['ok', 'replayed', 'insufficient']) {
      expect(verdict.tallies.default[`told: ${what}`]).toBeGreaterThan(0);
      expect(verdict.tallies.flash[`told: ${what}`]).toBeGreaterThan(0);
    }
    expect(verdict.tallies.default['pictures: snapshot']).toBeGreaterThan(0);
  });

  const JOURNAL = 'journal-default.ndjson';
  const receipts = /^.*"kind":"receive".*\n/gm;
  test.each([
    ['missing', JOURNAL, (text) => text.replace(receipts, '')],
    ['oversold', JOURNAL, (text) => text.replace(receipts, '')],
    ['twice', JOURNAL, (text) => text.replace(receipts, '$&$&')],
    ['phantom', 'calls-conductor.ndjson', (text) => text.replace(/"(ok|OUTCOME_UNKNOWN)"/g, '"UNAVAILABLE"')],
    ['unexplained', 'ending.json', (text) => text.replace(/:\[/, ':[1,')],
    ['diverged', 'ending.json', (text) => text.replace(/"CANARY":\d+/, '"CANARY":0')],
  ])('and the checker finds %s in evidence that was spoiled', async (breach, file, spoil) => {
    const copy = newDirectory();
    onTestFinished(() => rmSync(copy, { recursive: true }));
    cpSync(directory, copy, { recursive: true });
    writeFileSync(join(copy, file), spoil(readFileSync(join(copy, file), 'utf8')));
    expect((await judge(copy)).breaches).toHaveProperty(breach);
  });
});

test('the checker imports nothing of the product', () => {
  const folder = new URL('./checker/', import.meta.url);
  const sources = readdirSync(folder).map((file) => readFileSync(new URL(file, folder), 'utf8'));
  const imports = sources.join('').match(/(?<= from ').*(?=';)/g);
  expect(imports.filter((name) => !/^(node:|\.\/)/.test(name))).toEqual([]);
});

test('the soak takes a filled window for level, and 2 kB a second for a leak', () => {
  const isLevel = (megabytesAt) => {
    const samples = Array.from({ length: 120 }, (_, n) => ({ 'Redis memory, MB': megabytesAt(n * 10) }));
    return trendsOf(samples).find(({ gauge }) => gauge === 'Redis memory, MB').isLevel;
  };
  expect(isLevel((second) => Math.min(second, 400) / 100 + (second % 60) / 30)).toBe(true);
  expect(isLevel((second) => second * 0.002)).toBe(false);
});
