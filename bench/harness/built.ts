import { randomUUID } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { build } from 'tsdown';
import { rawText } from '../../scripts/raw-text.ts';
import { ROOT } from '../../scripts/workspaces.ts';
import { OtherProcess } from './processes.ts';
import type { Bench } from './suite.ts';

/** As `OtherProcess.create`, in a new process that runs plain JavaScript as a host does. A loader would count as memory. */
export async function createBuilt<Remote extends object>(
  bench: Bench,
  module: URL,
  ...args: unknown[]
): Promise<Remote> {
  const outDir = join(ROOT, 'node_modules/.cache', `kucun-bench-${randomUUID()}`);
  bench.defer(() => rm(outDir, { recursive: true, force: true }));
  await build({
    config: false,
    cwd: ROOT,
    entry: { child: 'bench/harness/child.ts', module: fileURLToPath(module) },
    outDir,
    dts: false,
    fixedExtension: true,
    deps: { onlyBundle: false },
    plugins: [rawText],
    checks: { pluginTimings: false },
    logLevel: 'error',
  });
  const built = (name: string): URL => pathToFileURL(join(outDir, `${name}.mjs`));
  return new OtherProcess(bench, built('child')).create<Remote>(built('module'), ...args);
}
