import { existsSync } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Program } from './kind.ts';
import { cacheDirectory, findOnPath, run } from './system.ts';

const programs = new Map<Program, Promise<string>>();
let lastInstall: Promise<unknown> = Promise.resolve();

/** The server's program: from the PATH, else from our cache, which micromamba fills if need be. */
export function findProgram(kind: Program): Promise<string> {
  const program = programs.get(kind) ?? locate(kind);
  programs.set(kind, program);
  return program;
}

async function locate(kind: Program): Promise<string> {
  const onPath = findOnPath(kind.program);
  if (onPath && (await (kind.accepts?.(onPath) ?? true))) return onPath;
  const prefix = join(cacheDirectory, kind.condaPackage);
  const marker = join(prefix, '.complete');
  if (!existsSync(marker)) {
    // One at a time: they share micromamba's package cache.
    const installed = lastInstall.then(() => install(kind, prefix));
    lastInstall = installed.catch(() => undefined);
    await installed;
    await writeFile(marker, '');
  }
  return join(prefix, 'bin', kind.program);
}

async function install(kind: Program, prefix: string): Promise<void> {
  const micromamba = findOnPath('micromamba');
  if (!micromamba) throw new Error(`neither ${kind.title}'s ${kind.program} nor micromamba is on the PATH`);
  console.error(`Installing ${kind.title} from conda-forge into ${prefix}`);
  await rm(prefix, { recursive: true, force: true });
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  await run(micromamba, ['create', '--yes', '--quiet', '--prefix', prefix, ...channel, kind.condaPackage]);
}
