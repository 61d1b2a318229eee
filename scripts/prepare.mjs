// npm runs `prepare` to pack and to install from git, which need the build, and on an install in the checkout, which does not.
import { spawnSync } from 'node:child_process';
import { realpathSync } from 'node:fs';
import { sep } from 'node:path';

const { npm_command: command, INIT_CWD: calledFrom = '.' } = process.env;
const isInCheckout = `${realpathSync(calledFrom)}${sep}`.startsWith(`${process.cwd()}${sep}`);

if (!isInCheckout || (command !== 'install' && command !== 'ci')) {
  await import('./install.mjs');
  const build = ['--import', './scripts/source.mjs', 'scripts/build.ts'];
  process.exitCode = spawnSync(process.execPath, build, { stdio: ['ignore', 2, 2] }).status ?? 1;
}
