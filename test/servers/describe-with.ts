import { type Need, supplyOf } from './needs.ts';

// vitest cannot be imported outside a run, and benchmarks and child processes import this folder too.
const vitest = '__vitest_worker__' in globalThis ? await import('vitest') : undefined;

/** `describe`, for tests that need servers. Without one they are skipped, with the remedy; in CI they fail. */
export function describeWith(needs: Need | readonly Need[], name: string, body: () => void | Promise<void>): void {
  if (!vitest) throw new Error('describeWith works only inside vitest.');
  const { describe, it } = vitest;
  for (const need of [needs].flat()) {
    const supply = supplyOf(need);
    if ('found' in supply) continue;
    describe(name, () => {
      it(`needs ${need}`, (context) => {
        if ('failed' in supply) throw new Error(supply.failed);
        if (process.env.CI) throw new Error(`CI skips no test. ${supply.missing}`);
        console.warn(`Skipped "${name}". ${supply.missing}`);
        context.skip(supply.missing);
      });
    });
    return;
  }
  describe(name, body);
}
