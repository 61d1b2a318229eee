import { FILE_LIMITS } from './files.ts';
import { LEDGER_LIMITS } from './ledger.ts';
import type { Limit } from './limit.ts';
import { PART_LIMITS } from './parts.ts';
import { PLATFORM_LIMITS } from './platforms.ts';
import { SEARCH_LIMITS } from './search.ts';

export const LIMITS: Record<string, Limit> = {
  ...LEDGER_LIMITS,
  ...PART_LIMITS,
  ...PLATFORM_LIMITS,
  ...FILE_LIMITS,
  ...SEARCH_LIMITS,
};
