// Builds the package in the working directory: one of packages/*, or the root, which holds them all.
import { copyFileSync, readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { build, type InlineConfig, type Rolldown } from 'tsdown';
import { rawText } from './raw-text.ts';
import { ROOT, type Workspace, workspaces } from './workspaces.ts';

/**
 * Published as ESM only, which CommonJS on Node 20 cannot load. The binlog reader would also install mysql2 for every
 * host; inlined, it uses the host's. Of Hono, the console needs a small part. Any other undeclared import
 * fails the build.
 */
const INLINED = ['hono', '@hono/node-server', '@vlasky/zongji', 'p-retry', 'is-network-error', 'p-queue', 'p-timeout'];

const inlinedLicences: Rolldown.Plugin = {
  name: 'inlined-licences',
  generateBundle(): void {
    const ids = [...this.getModuleIds()].map((id) => id.replaceAll('\\', '/'));
    const names = INLINED.filter((name) => ids.some((id) => id.includes(`/node_modules/${name}/`)));
    const source = names.map((name) => `${name}\n\n${licenceOf(name)}`).join('\n');
    if (source) this.emitFile({ type: 'asset', fileName: 'internal/LICENSES.txt', source });
  },
};

function licenceOf(name: string): string {
  const directory = join(ROOT, 'node_modules', name);
  const file = readdirSync(directory).find((file) => /^licen[cs]e/i.test(file)) ?? 'LICENSE';
  return readFileSync(join(directory, file), 'utf8');
}

function entriesOf({ directory, manifest, entryPoints }: Workspace, isRoot: boolean): [string, string][] {
  const entries = entryPoints.map((entry): [string, string] => [
    isRoot ? entry.rootOutput : entry.output,
    entry.source,
  ]);
  return manifest.bin ? [...entries, ['internal/bin', join(directory, 'src/bin.ts')]] : entries;
}

const cwd = process.cwd();
const isRoot = relative(ROOT, cwd) === '';
const included = workspaces().filter(({ directory }) => isRoot || relative(directory, cwd) === '');

const config: InlineConfig = {
  config: false,
  cwd,
  entry: Object.fromEntries(included.flatMap((workspace) => entriesOf(workspace, isRoot))),
  format: ['esm', 'cjs'],
  target: 'node20',
  fixedExtension: false,
  tsconfig: join(ROOT, 'tsconfig.build.json'),
  dts: included.some(({ entryPoints }) => entryPoints.length > 0),
  deps: { onlyBundle: INLINED },
  plugins: [rawText, inlinedLicences],
  outputOptions: (options: Rolldown.OutputOptions, format: string) => ({
    ...options,
    chunkFileNames: `internal/[name]-[hash].${format === 'cjs' ? 'cjs' : 'js'}`,
    // Else the bundler's helpers may land in a chunk that needs a driver, and every entry would load that chunk.
    codeSplitting: { groups: [{ name: 'helpers', test: /rolldown\/runtime/ }] },
  }),
  checks: { legacyCjs: false, pluginTimings: false },
  logLevel: 'warn',
};

await build(config);
// npm packs a licence only from the package's own folder.
if (!isRoot) copyFileSync(join(ROOT, 'LICENSE'), join(cwd, 'LICENSE'));
