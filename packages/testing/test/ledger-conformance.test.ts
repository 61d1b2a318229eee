import { memoryStore } from '@kucun/core';
import { Draft } from '@kucun/core/adapter';
import { ledgerConformance } from '@kucun/testing';
import { expect, test } from 'vitest';

/** The classic fault: it reads, then decides and writes with no lock. */
function unlockedStore() {
  const store = memoryStore();
  const apply = store.apply.bind(store);
  store.apply = async (operation) => {
    const levels = await store.levels(operation.levels);
    const stale = new Draft(0, new Map(operation.levels.map((key, n) => [key, levels[n]])), new Map());
    const decide = (view) =>
      operation.decide({ now: view.now, level: (key) => stale.level(key), record: (key) => view.record(key) });
    return apply({ ...operation, decide });
  };
  return store;
}

/** Remembers no id. */
function forgetfulStore() {
  const store = memoryStore();
  const apply = store.apply.bind(store);
  store.apply = (operation) => {
    const decide = (view) => operation.decide({ now: view.now, level: (key) => view.level(key), record() {} });
    return apply({ ...operation, decide });
  };
  return store;
}

function caseNamed(name, options) {
  return ledgerConformance(options).find((one) => one.name.includes(name));
}

test('a store that takes no lock fails the race', async () => {
  await caseNamed('a hold takes from available', { store: unlockedStore }).run();
  await expect(caseNamed('exactly 10 win', { store: unlockedStore }).run()).rejects.toThrow(/ok: 100/);
});

test('a random run that fails names its seed, and fails the same way with it', async () => {
  const run = () => caseNamed('sent in turn are answered', { store: forgetfulStore, seed: 7 }).run();
  const first = await run().catch((error) => error);
  expect(first.message).toContain('{ seed: 7 }');
  await expect(run()).rejects.toThrow(first.message);
});

test('no two cases share a name', () => {
  const names = ledgerConformance({ store: memoryStore }).map(({ name }) => name);
  expect(new Set(names).size).toBe(names.length);
});
