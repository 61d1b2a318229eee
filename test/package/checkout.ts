import { execFile } from 'node:child_process';
import { cpSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { afterAll } from 'vitest';
import { ROOT } from '../../scripts/workspaces.ts';

const NOT_IN_A_CLONE = new Set(['.git', '.turbo', 'node_modules', 'dist']);

/** A directory outside the checkout, removed after the file's tests. */
export function scratchDirectory(): string {
  const directory = realpathSync(mkdtempSync(join(tmpdir(), 'kucun-package-')));
  afterAll(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

/** What a fresh clone would hold if the work tree were committed. */
export function copyCheckout(target: string): void {
  cpSync(ROOT, target, { recursive: true, filter: (path) => !NOT_IN_A_CLONE.has(basename(path)) });
}

/** Runs a program as from the user's shell, not from our `npm test`. Gives its stdout, or throws with all it printed. */
export function run(
  cwd: string,
  [program, ...args]: string[],
  env: Record<string, string> = {},
  timeoutMs = 280_000,
): Promise<string> {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(npm_(?!config_)|npm_config_(local_prefix|allow_scripts)$|INIT_CWD$|NODE_PATH$)/.test(name),
  );
  const quick = { npm_config_prefer_offline: 'true', npm_config_audit: 'false', npm_config_fund: 'false' };
  const options = { cwd, env: { ...Object.fromEntries(inherited), ...quick, ...env }, timeout: timeoutMs };
  return new Promise((resolve, reject) => {
    execFile(program as string, args, options, (error, stdout) =>
      error ? reject(new Error(`${error.message}\n${stdout}`)) : resolve(stdout),
    );
  });
}

export function tool(name: string): string {
  return join(ROOT, 'node_modules/.bin', name);
}
