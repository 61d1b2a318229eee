import type { Breach } from '../checker/findings.ts';

/** A safety guard of the product, how to take it out, and what the checker should then find. */
export interface Guard {
  cuts: { file: string; from: string; to: string }[];
  breach: Breach;
}

const MYSQL = 'adapter-mysql/src/ledger';
const REDIS = 'adapter-redis/src/ledger';

export const GUARDS: Record<string, Guard> = {
  'row-lock': {
    cuts: [{ file: `${MYSQL}/state.ts`, from: '` FOR UPDATE$' + '{impatient}`', to: "''" }],
    breach: 'oversold',
  },
  'replay-record': {
    cuts: [{ file: 'core/src/ledger/posting.ts', from: 'posting: { ...posting, records } }', to: 'posting }' }],
    breach: 'twice',
  },
  'answer-after-commit': {
    cuts: [
      { file: `${MYSQL}/batch.ts`, from: "await session.run('COMMIT')", to: "session.run('COMMIT').catch(() => {})" },
    ],
    breach: 'missing',
  },
  'unknown-outcome': {
    cuts: [{ file: 'adapter-mysql/src/database/errors.ts', from: "'OUTCOME_UNKNOWN'", to: "'UNAVAILABLE'" }],
    breach: 'phantom',
  },
  'newer-only': {
    cuts: [{ file: `${REDIS}/cache/write.lua`, from: ' and versionOf(cached) < versionOf(level)', to: '' }],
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
    breach: 'oversold',
  },
  'loss-report': {
    cuts: [{ file: `${REDIS}/deciding/custody.ts`, from: 'missing: [...missing.values()]', to: 'missing: []' }],
    breach: 'missing',
  },
};
