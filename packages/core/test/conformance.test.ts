import { memoryStore } from '@kucun/core';
import { fakeClock, ledgerConformance } from '@kucun/testing';
import { describe, test } from 'vitest';

describe('memoryStore, new for each case, with a fake clock', () => {
  const clock = fakeClock();
  for (const { name, run } of ledgerConformance({ store: () => memoryStore({ clock }), clock })) test(name, run);
});

describe('memoryStore, shared by all cases, in real time', () => {
  const store = memoryStore();
  for (const { name, run } of ledgerConformance({ store: () => store })) test(name, run);
});
