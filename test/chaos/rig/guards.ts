import type { Breach } from '../checker/findings.ts';

/** A safety guard of the product, how to take it out, and what the checker should then find. */
export interface Guard {
  cuts: { file: string; from: string; to: string }[];
  /** The kinds of fault that make it matter. */
  deck: string[];
  breach: Breach;
}

const MYSQL = 'adapter-mysql/src/ledger';
const REDIS = 'adapter-redis/src/ledger';

export const GUARDS: Record<string, Guard> = {
  'row-lock': {
    cuts: [{ file: `${MYSQL}/state.ts`, from: '` FOR UPDATE$' + '{impatient}`', to: "''" }],
    deck: ['process paused'],
    breach: 'oversold',
  },
  'replay-record': {
    cuts: [{ file: 'core/src/ledger/posting.ts', from: 'posting: { ...posting, records } }', to: 'posting }' }],
    deck: ['mysql reply to COMMIT lost'],
    breach: 'twice',
  },
  'answer-after-commit': {
    cuts: [
      { file: `${MYSQL}/batch.ts`, from: "await session.run('COMMIT')", to: "session.run('COMMIT').catch(() => {})" },
    ],
    deck: ['mysql COMMIT lost'],
    breach: 'missing',
  },
  'unknown-outcome': {
    cuts: [{ file: 'adapter-mysql/src/database/errors.ts', from: "'OUTCOME_UNKNOWN'", to: "'UNAVAILABLE'" }],
    deck: ['mysql reply to COMMIT lost'],
    breach: 'phantom',
  },
  'newer-only': {
    cuts: [{ file: `${REDIS}/cache/write.lua`, from: ' and versionOf(cached) < versionOf(level)', to: '' }],
    deck: ['redis link stalled'],
    breach: 'diverged',
  },
  'redis-head': {
    cuts: [
      {
        file: `${REDIS}/deciding/write.lua`,
        from: 'state.head ~= ARGV[2] or lockedByOther(state, writer)',
        to: 'false',
      },
      { file: `${REDIS}/deciding/read.lua`, from: 'lockedByOther(state, ARGV[1])', to: 'false' },
    ],
    deck: ['process paused'],
    breach: 'oversold',
  },
  'loss-report': {
    cuts: [{ file: `${REDIS}/deciding/custody.ts`, from: 'missing: [...missing.values()]', to: 'missing: []' }],
    deck: ['redis emptied'],
    breach: 'missing',
  },
};
