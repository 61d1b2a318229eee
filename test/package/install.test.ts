import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import ts from 'typescript';
import { beforeAll, describe, expect, it } from 'vitest';
import { entryPoints, manifestOf, ROOT } from '../../scripts/workspaces.ts';
import { describeApps } from './apps.ts';
import { copyCheckout, run, scratchDirectory, tool } from './checkout.ts';
import { examplesOf } from './examples.ts';

const SLOW = 300_000;
const ORDERS = 'order,sku,quantity\n1,TEA,2\n2,TEA,2\n';
const scratch = scratchDirectory();
const clone = join(scratch, 'clone');
const tarball = join(scratch, `kucun-${manifestOf(ROOT).version}.tgz`);
const drivers = Object.keys(manifestOf(ROOT).peerDependencies ?? {});
const specifiers = entryPoints().map(({ rootSpecifier }) => rootSpecifier);
// Node 20 before 20.19 cannot require an ES module, so the CommonJS build may not lean on that.
const node = [process.execPath, '--no-experimental-require-module'];
let firstStart: string;

beforeAll(async () => {
  copyCheckout(clone);
  const git = ['git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];
  for (const step of [['init'], ['add', '.'], ['commit', '--no-verify', '-m', 'Work tree']])
    await run(clone, [...git, ...step]);
  writeFileSync(join(clone, 'docs/my orders.csv'), ORDERS);
  const start = ['npm', 'start', '--silent', '--', 'my orders.csv', '--opening', '3', '--json'];
  firstStart = await run(join(clone, 'docs'), start);
  await run(clone, ['npm', 'pack', '--pack-destination', scratch]);
}, SLOW);

describe('a fresh clone', { timeout: SLOW }, () => {
  it("installs on the first npm start, finds the user's file and prints only JSON", async () => {
    expect(JSON.parse(firstStart)).toMatchObject({ accepted: 1, refused: 1, unitsLeft: 1 });
    expect(await run(clone, ['git', 'status', '--short', '--untracked-files=no'])).toBe('');
  });

  it('replays the sample day', async () => {
    expect(await run(clone, ['npm', 'start'])).toMatch(/Sold most[\s\S]+Refused for lack[\s\S]+The books balance/);
  });
});

describe('the tarball', { timeout: SLOW }, () => {
  it('passes publint', () => run(scratch, [tool('publint'), 'run', tarball, '--strict']));

  it('has the right types for every entry, however a host resolves modules', () => {
    const subpaths = specifiers.map((specifier) => specifier.replace('kucun', '.'));
    return run(scratch, [tool('attw'), tarball, '--no-definitely-typed', '--entrypoints', ...subpaths]);
  });
});

describe.each([
  ['tarball', tarball],
  ['git URL', `git+${pathToFileURL(clone)}`],
])('kucun installed from a %s, with no driver', { timeout: SLOW }, (name, source) => {
  const host = join(scratch, name.replace(' ', '-'));

  beforeAll(async () => {
    mkdirSync(host);
    writeFileSync(join(host, 'package.json'), '{ "name": "host", "private": true }');
    writeFileSync(join(host, 'orders.csv'), ORDERS);
    await run(host, ['npm', 'install', source]);
    expect(drivers.filter((driver) => existsSync(join(host, 'node_modules', driver)))).toEqual([]);
  }, SLOW);

  it("runs the README's first example from ESM and from CommonJS", async () => {
    const code = examplesOf('README.md')[0]?.code as string;
    const compile = (module: ts.ModuleKind) => ts.transpile(code, { module, target: ts.ScriptTarget.ES2023 });
    writeFileSync(join(host, 'first.mjs'), compile(ts.ModuleKind.ESNext));
    writeFileSync(join(host, 'first.cjs'), `(async () => {\n${compile(ts.ModuleKind.CommonJS)}\n})();`);
    expect(readFileSync(join(host, 'first.cjs'), 'utf8')).toContain('require("kucun")');
    const printed = await run(host, [...node, 'first.mjs']);
    expect(printed).not.toBe('');
    expect(await run(host, [...node, 'first.cjs'])).toBe(printed);
  });

  it('loads every entry both ways, with the same exports', async () => {
    const list = (load: string) =>
      `for (const name of ${JSON.stringify(specifiers)}) console.log(name, Object.keys(${load}(name)).sort())`;
    const imported = await run(host, [...node, '--input-type=module', '-e', list('await import')]);
    expect(imported).toContain('mysqlStore');
    expect(await run(host, [...node, '-e', list('require')])).toBe(imported);
  });

  it('has the command line, which names the driver that it lacks', async () => {
    const replay = [join(host, 'node_modules/.bin/kucun'), 'replay', 'orders.csv', '--opening', '3', '--json'];
    expect(JSON.parse(await run(host, replay))).toMatchObject({ accepted: 1, refused: 1, unitsLeft: 1 });
    await expect(run(host, [...replay, '--mysql', 'mysql://u@127.0.0.1/shop'])).rejects.toThrow('npm install mysql2');
  });

  if (source === tarball) describeApps(join(scratch, 'apps'), join(host, 'node_modules/kucun'));
});
