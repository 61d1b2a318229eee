import { randomInt } from 'node:crypto';
import type { LedgerStore } from '@kucun/core';
import type { ConformanceCase } from '../conformance-case.ts';
import type { FakeClock } from '../fake-clock.ts';
import { auditCases } from './audit.ts';
import { countCases } from './counts.ts';
import { eventCases } from './events.ts';
import { expiryCases } from './expiry.ts';
import { factCases } from './facts.ts';
import { findingCases } from './finding.ts';
import { holdCases } from './holds.ts';
import { idCases } from './ids.ts';
import { inputCases } from './input.ts';
import { interruptionCases } from './interruptions.ts';
import { journalCases } from './journal.ts';
import { keyCases } from './keys.ts';
import { kitCases } from './kits.ts';
import { policyCases } from './policy.ts';
import { raceCases } from './races.ts';
import { randomCases } from './random-runs.ts';
import { readCases } from './reads.ts';
import { type Cases, Shop } from './shop.ts';
import { shopFloorCases } from './shop-floor.ts';
import { sourcingCases } from './sourcing.ts';
import { transferCases } from './transfers.ts';

export interface LedgerConformanceOptions {
  /**
   * Called once for each case. It may give the same store every time, since each case keeps to locations and ids of
   * its own. Run the cases one at a time, on a database that holds nothing you need: they leave their data behind.
   */
  store(): LedgerStore | Promise<LedgerStore>;
  /**
   * Called once for each case: another store on the same data, as a second process would have. Without it, rival ledgers
   * share one store, and a missing lock can hide behind that store's own queue.
   */
  peer?(): LedgerStore | Promise<LedgerStore>;
  /** The store's clock, if it takes one. Without it, cases wait in real time. */
  clock?: FakeClock;
  /** Repeats a random run, whose failure names its seed. Default: a new seed each time. */
  seed?: number;
}

/**
 * What every ledger store must do.
 *
 *     for (const { name, run } of ledgerConformance({ store: () => memoryStore() })) test(name, run);
 */
export function ledgerConformance(options: LedgerConformanceOptions): ConformanceCase[] {
  const seed = options.seed ?? randomInt(2 ** 31);
  const topics: Record<string, Cases> = {
    holds: holdCases,
    ids: idCases,
    'finding a hold': findingCases,
    expiry: expiryCases,
    counts: countCases,
    facts: factCases,
    races: raceCases,
    reads: readCases,
    events: eventCases,
    journal: journalCases,
    audit: auditCases,
    'random runs': randomCases(seed),
    transfers: { ...transferCases, ...interruptionCases(seed) },
    sourcing: sourcingCases,
    kits: kitCases,
    'selling policy': policyCases,
    'shop floor': shopFloorCases,
    input: inputCases,
    keys: keyCases,
  };
  return Object.entries(topics).flatMap(([topic, cases]) =>
    Object.entries(cases).map(([name, check]) => ({
      name: `${topic}: ${name}`,
      run: (): Promise<void> => runCase(options, check),
    })),
  );
}

async function runCase(options: LedgerConformanceOptions, check: Cases[string]): Promise<void> {
  const store = await options.store();
  const shop = await Shop.open(store, (await options.peer?.()) ?? store, options.clock);
  try {
    await check(shop);
    await shop.expectBalancedBooks();
  } finally {
    await shop.close();
  }
}
