import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { describe, expect, it } from 'vitest';
import { manifestOf, ROOT, workspaces } from '../../scripts/workspaces.ts';
import { copyCheckout, run, scratchDirectory } from './checkout.ts';

const root = manifestOf(ROOT);
const lock = JSON.parse(readFileSync(join(ROOT, 'package-lock.json'), 'utf8'));
const built = (name: string) => ({ import: `./dist/${name}.js`, require: `./dist/${name}.cjs` });
const outside = (ranges: Record<string, string> = {}) =>
  Object.fromEntries(Object.entries(ranges).filter(([name]) => !name.startsWith('@kucun/')));

describe.each(workspaces())('$manifest.name', ({ directory, manifest, entryPoints }) => {
  it('is in the lock file, and can be built and packed', () => {
    expect(Object.keys(lock.packages)).toContain(relative(ROOT, directory));
    expect(manifest).toMatchObject({ version: root.version, license: 'MIT', type: 'module', files: ['dist'] });
    expect(manifest).toHaveProperty('scripts.build');
  });

  it('exports what is built', () => {
    expect(entryPoints.length > 0 || manifest.bin).toBeTruthy();
    for (const { source, output } of entryPoints) {
      expect(existsSync(source), source).toBe(true);
      expect(manifest.exports?.[output === 'index' ? '.' : `./${output}`]).toEqual(built(output));
    }
  });

  it("has its dependencies among the root's, and its drivers among the root's optional peers", () => {
    expect(root.dependencies).toMatchObject(outside(manifest.dependencies));
    expect(root.peerDependencies).toMatchObject(outside(manifest.peerDependencies));
    for (const driver of Object.keys(outside(manifest.peerDependencies))) {
      expect(root.peerDependenciesMeta?.[driver], driver).toEqual({ optional: true });
    }
  });
});

describe('a new package with a simulator and a Lua file', () => {
  const checkout = scratchDirectory();
  const script = 'return `a` .. "\\n" -- 库存\n';
  const files = {
    'package.json': JSON.stringify({
      name: '@kucun/platform-new',
      type: 'module',
      exports: { '.': built('index'), './simulator': built('simulator') },
    }),
    'src/a.lua': script,
    'src/index.ts': "export { script } from '@kucun/platform-new/simulator';",
    'src/simulator/index.ts': "import text from '../a.lua?raw';\nexport const script: string = text;",
  };

  it('runs from source and is built into the root, with no other file edited', { timeout: 120_000 }, async () => {
    copyCheckout(checkout);
    rmSync(join(checkout, 'packages'), { recursive: true });
    symlinkSync(join(ROOT, 'node_modules'), join(checkout, 'node_modules'));
    mkdirSync(join(checkout, 'packages/platform-new/src/simulator'), { recursive: true });
    for (const [path, text] of Object.entries(files))
      writeFileSync(join(checkout, 'packages/platform-new', path), text);

    writeFileSync(
      join(checkout, 'print.ts'),
      "import { script } from '@kucun/platform-new'; process.stdout.write(script);",
    );
    expect(await run(checkout, [process.execPath, '--import', './scripts/source.mjs', 'print.ts'])).toBe(script);
    await run(checkout, ['npm', 'run', 'build']);
    const print = "process.stdout.write(require('kucun/new').script + require('kucun/new/simulator').script)";
    expect(await run(checkout, [process.execPath, '-e', print])).toBe(script + script);
  });
});
