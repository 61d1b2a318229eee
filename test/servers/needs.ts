import { execFileSync } from 'node:child_process';
import { type KindName, kinds } from './kinds.ts';

/** A server shared by the whole run or, with `private`, the program with which to start one's own. */
export type Need = KindName | `private ${KindName | 'kafka'}` | 'promtool';

/** `missing` cannot be had on this machine; `failed` should have started and did not. */
export type Supply = { found: string } | { missing: string } | { failed: string };

/** Holds the address at which the global setup hands out servers. */
export const SUPPLIER_VARIABLE = 'KUCUN_TEST_SUPPLIER';

const ASK = "require('node:http').get(process.argv[1], (response) => response.pipe(process.stdout))";
const supplies = new Map<Need, Supply>();

/** Blocks until the server is up, so that test files can decide what to skip while they are being collected. */
export function supplyOf(need: Need): Supply {
  const supply = supplies.get(need) ?? ask(need);
  supplies.set(need, supply);
  return supply;
}

function ask(need: Need): Supply {
  const variable = need in kinds ? kinds[need as KindName].variable : undefined;
  const named = variable && process.env[variable];
  if (named) return { found: named };
  const supplier = process.env[SUPPLIER_VARIABLE];
  if (!supplier) return { missing: `Outside vitest, set ${variable} or call obtainServer().` };
  const address = `${supplier}/${encodeURIComponent(need)}`;
  return JSON.parse(execFileSync(process.execPath, ['-e', ASK, address], { encoding: 'utf8' }));
}

/** The shared server's URL, with no database or trailing slash added. The first call of a run starts the server. */
export function serverUrl(name: KindName): string {
  const supply = supplyOf(name);
  if ('found' in supply) return supply.found;
  throw new Error('missing' in supply ? supply.missing : supply.failed);
}
