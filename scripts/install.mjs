// Installs the dependencies if any is missing. Plain JavaScript, because it runs before they are there.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';

const root = new URL('..', import.meta.url);
const { dependencies, devDependencies } = JSON.parse(readFileSync(new URL('package.json', root), 'utf8'));
// npm writes .package-lock.json last, so an interrupted install lacks it.
const wanted = ['.package-lock.json', ...Object.keys({ ...dependencies, ...devDependencies })];

if (!wanted.every((name) => existsSync(new URL(`node_modules/${name}`, root)))) {
  console.error('Installing dependencies…');
  // The flags after the first line undo what an enclosing npm command may have put in the environment.
  const flags = [
    '--no-save --no-audit --no-fund --include=dev --ignore-scripts',
    '--no-dry-run --no-json --no-global --loglevel=error',
  ];
  // npm's output goes to stderr, because stdout belongs to the command that follows.
  const { status } = spawnSync(`npm install ${flags.join(' ')}`, { cwd: root, shell: true, stdio: ['ignore', 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}
