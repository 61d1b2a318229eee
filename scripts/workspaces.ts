import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export interface Manifest {
  name: string;
  version: string;
  exports?: Record<string, unknown>;
  bin?: Record<string, string>;
  dependencies?: Record<string, string>;
  peerDependencies?: Record<string, string>;
  peerDependenciesMeta?: Record<string, { optional?: boolean }>;
}

/** One thing that users can import. */
export interface EntryPoint {
  source: string;
  /** Such as `@kucun/platform-jd/simulator`, built as `simulator` in its own package. */
  specifier: string;
  output: string;
  /** Such as `kucun/jd/simulator`, built as `jd/simulator` in the root package. */
  rootSpecifier: string;
  rootOutput: string;
}

export interface Workspace {
  directory: string;
  manifest: Manifest;
  entryPoints: EntryPoint[];
}

export const ROOT: string = fileURLToPath(new URL('..', import.meta.url));

export function manifestOf(directory: string): Manifest {
  return JSON.parse(readFileSync(join(directory, 'package.json'), 'utf8'));
}

/** The build, the tests' aliases and the checks of the packed package all follow from the `exports` of packages/*. */
export function workspaces(): Workspace[] {
  return readdirSync(join(ROOT, 'packages'))
    .map((folder) => join(ROOT, 'packages', folder))
    .filter((directory) => existsSync(join(directory, 'package.json')))
    .map((directory) => {
      const manifest = manifestOf(directory);
      const subpaths = Object.keys(manifest.exports ?? {}).filter((subpath) => subpath !== './package.json');
      return { directory, manifest, entryPoints: subpaths.map((path) => entryPoint(directory, manifest.name, path)) };
    });
}

export function entryPoints(): EntryPoint[] {
  return workspaces().flatMap((workspace) => workspace.entryPoints);
}

function entryPoint(directory: string, packageName: string, subpath: string): EntryPoint {
  const part = subpath.slice(2);
  const file = join(directory, 'src', `${part}.ts`);
  const shortName = packageName.replace(/^@kucun\/(core$|adapter-|platform-)?/, '');
  return {
    source: existsSync(file) ? file : join(directory, 'src', part, 'index.ts'),
    specifier: path(packageName, part),
    output: part || 'index',
    rootSpecifier: path('kucun', shortName, part),
    rootOutput: path(shortName, part) || 'index',
  };
}

function path(...parts: string[]): string {
  return parts.filter(Boolean).join('/');
}
