import { mkdirSync, mkdtempSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { build, type Rolldown } from 'tsdown';
import { ROOT } from '../../../scripts/workspaces.ts';
import type { Guard } from './guards.ts';

const RAW = '?raw';

/**
 * Builds the program of the processes under test into a new directory, which the caller removes. They then start in a
 * fraction of the time, and a guard can be left out with no change to the sources.
 */
export async function bundleProcess(without?: Guard): Promise<string> {
  const cache = join(ROOT, 'node_modules/.cache');
  mkdirSync(cache, { recursive: true });
  const outDir = mkdtempSync(join(cache, 'chaos-'));
  const cuts = new Set(without?.cuts);
  function read(file: string): string {
    let text = readFileSync(file, 'utf8');
    for (const cut of cuts) {
      if (!file.endsWith(cut.file) || !text.includes(cut.from)) continue;
      text = text.replace(cut.from, cut.to);
      cuts.delete(cut);
    }
    return text;
  }
  const sources: Rolldown.Plugin = {
    name: 'sources',
    resolveId: (id: string, importer?: string) =>
      importer && id.endsWith(RAW) ? resolve(dirname(importer), id) : null,
    load(id: string): Rolldown.LoadResult {
      if (id.endsWith('.ts')) return read(id);
      if (!id.endsWith(RAW)) return null;
      return { code: `export default ${JSON.stringify(read(id.slice(0, -RAW.length)))};`, moduleType: 'js' };
    },
  };
  await build({
    config: false,
    cwd: ROOT,
    entry: { process: join(ROOT, 'test/chaos/shop/process.ts') },
    outDir,
    dts: false,
    fixedExtension: true,
    deps: { neverBundle: /^(?!@kucun\/)[@a-z]/, onlyBundle: false },
    plugins: [sources],
    checks: { pluginTimings: false },
    logLevel: 'warn',
  });
  for (const { file, from } of cuts) throw new Error(`${file} no longer has ${JSON.stringify(from)}. Mend guards.ts.`);
  return join(outDir, 'process.mjs');
}
