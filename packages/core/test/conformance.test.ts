import { memoryStore, routedStore } from '@kucun/core';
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

describe('routedStore over three memory stores', () => {
  const clock = fakeClock();
  const stores = { east: memoryStore({ clock }), 'west &=': memoryStore({ clock }), north: memoryStore({ clock }) };
  const locate = (location) => (location.endsWith('shop') ? 'west &=' : location.endsWith('depot') ? 'east' : 'north');
  const store = routedStore({ stores, locate });
  for (const { name, run } of ledgerConformance({ store: () => store, clock })) test(name, run);
});
