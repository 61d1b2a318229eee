import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { entryPoints, manifestOf, ROOT, workspaces } from '../../scripts/workspaces.ts';
import { run, scratchDirectory, tool } from './checkout.ts';

// Each tarball is unpacked apart from the others, beside only what it declares. So what loads here loads by itself.
const scratch = scratchDirectory();
const host = join(scratch, 'host');
const names = workspaces().map(({ manifest }) => manifest.name);
const specifiers = entryPoints().map(({ specifier }) => specifier);
const unpacked = (name: string) => join(scratch, 'apart', name, 'package');
const node = [process.execPath, '--no-experimental-require-module'];

function link(folder: string, dependency: string): void {
  const path = join(folder, 'node_modules', dependency);
  mkdirSync(dirname(path), { recursive: true });
  symlinkSync(names.includes(dependency) ? unpacked(dependency) : join(ROOT, 'node_modules', dependency), path);
}

beforeAll(async () => {
  await run(ROOT, ['npm', 'run', 'build:packages']);
  const pack = ['npm', 'pack', '--workspaces', '--ignore-scripts', '--json', '--pack-destination', scratch];
  for (const { name, filename } of JSON.parse(await run(ROOT, pack))) {
    mkdirSync(dirname(unpacked(name)), { recursive: true });
    await run(dirname(unpacked(name)), ['tar', '-xzf', join(scratch, filename)]);
    for (const dependency of Object.keys(manifestOf(unpacked(name)).dependencies ?? {}))
      link(unpacked(name), dependency);
    link(host, name);
  }
}, 300_000);

describe('the tarball of each @kucun package', { timeout: 120_000 }, () => {
  it.each(names)('%s has its README and the licence, and asks for its siblings at their version', (name) => {
    expect(readFileSync(join(unpacked(name), 'README.md'), 'utf8')).toContain(`# ${name}\n`);
    expect(readFileSync(join(unpacked(name), 'LICENSE'), 'utf8')).toBe(readFileSync(join(ROOT, 'LICENSE'), 'utf8'));
    const { dependencies = {}, version } = manifestOf(unpacked(name));
    for (const sibling of names.filter((other) => other in dependencies)) expect(dependencies[sibling]).toBe(version);
  });

  it('loads from ESM and from CommonJS with no driver, with the same exports', async () => {
    const list = (load: string) =>
      `for (const name of ${JSON.stringify(specifiers)}) console.log(name, Object.keys(${load}(name)).sort())`;
    const imported = await run(host, [...node, '--input-type=module', '-e', list('await import')]);
    expect(imported).toContain('mysqlStore');
    expect(await run(host, [...node, '-e', list('require')])).toBe(imported);
  });

  it('has types for both, which need nothing undeclared', async () => {
    const imports = specifiers.map((specifier, index) => `export * as entry${index} from '${specifier}';`).join('\n');
    const files = ['host.mts', 'host.cts'];
    for (const file of files) writeFileSync(join(host, file), imports);
    link(host, '@types/node');
    const compilerOptions = { module: 'nodenext', target: 'es2023', strict: true, noEmit: true, types: ['node'] };
    writeFileSync(
      join(host, 'tsconfig.json'),
      JSON.stringify({ compilerOptions: { ...compilerOptions, skipDefaultLibCheck: true }, files }),
    );
    expect(await run(host, [tool('tsc')])).toBe('');
  });

  it('has the command line in @kucun/cli', async () => {
    writeFileSync(join(host, 'orders.csv'), 'order,sku,quantity\n1,TEA,2\n');
    const bin = join(unpacked('@kucun/cli'), manifestOf(unpacked('@kucun/cli')).bin?.kucun as string);
    expect(JSON.parse(await run(host, [...node, bin, 'replay', 'orders.csv', '--json']))).toMatchObject({
      accepted: 1,
    });
  });
});
