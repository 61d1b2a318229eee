import type { Suite } from '../harness/suite.ts';
import { memory } from './redis/memory.ts';
import { levels } from './redis/reading.ts';
import { reconciling } from './redis/reconciling.ts';
import { deciding, soldOut, sustained } from './redis/selling.ts';

const suite: Suite = {
  deciding: {
    about: "`reserve` with `acknowledge: 'redis'` and `drain: false`, 256 callers; hot and spread.",
    run: deciding,
  },
  'sold-out': {
    about: 'Orders for a sold-out SKU in the default mode, 256 callers, with every level locked.',
    run: soldOut,
  },
  sustained: { about: '`reserve`, hot SKU, 256 callers, counted when MySQL has it; both modes.', run: sustained },
  level: { about: '`level()` in both modes; 256 callers and one.', run: levels },
  reconcile: { about: 'A comparison of 1,000,000 cached levels with MySQL.', run: reconciling },
  memory: { about: 'Memory in Redis under a steady flow of orders that are reserved and committed.', run: memory },
};

export default suite;
