import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { ROOT } from '../../scripts/workspaces.ts';
import { createDatabase, describeWith, type Need, serverUrl, startRedis } from '../servers/index.ts';
import type { Env } from './app-process.ts';
import { stories } from './app-stories.ts';
import { run, tool } from './checkout.ts';

const EXAMPLES = join(ROOT, 'examples');
const apps = readdirSync(EXAMPLES, { withFileTypes: true })
  .filter((entry) => entry.isDirectory())
  .map(({ name }) => name);
const alsoNeeds: Record<string, Need> = { 'flash-sale': 'private redis', snapshots: 'search' };

function dependenciesOf(folder: string): Env {
  const { dependencies, devDependencies } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  return { ...dependencies, ...devDependencies };
}

/** The copy can import what its package.json names, and nothing else. */
function copyOut(app: string, target: string, installed: string): void {
  cpSync(join(EXAMPLES, app), target, { recursive: true, filter: (path) => basename(path) !== 'node_modules' });
  for (const name of Object.keys(dependenciesOf(target))) {
    const link = join(target, 'node_modules', name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(name === 'kucun' ? installed : join(ROOT, 'node_modules', name), link);
  }
}

async function dropIndexes(prefix: string): Promise<void> {
  const indexes = (await (await fetch(`${serverUrl('search')}/*${prefix}*/_alias`)).json()) as object;
  for (const index of Object.keys(indexes)) await fetch(`${serverUrl('search')}/${index}`, { method: 'DELETE' });
  expect(Object.keys(indexes), 'the snapshot is on the server').not.toEqual([]);
}

async function openServers(also: Need | undefined): Promise<Env> {
  const { name, url: MYSQL_URL, drop } = await createDatabase();
  onTestFinished(drop);
  if (also === 'search') {
    onTestFinished(() => dropIndexes(name));
    return { MYSQL_URL, SEARCH_URL: serverUrl('search'), SNAPSHOT_PREFIX: name };
  }
  if (!also) return { MYSQL_URL };
  const redis = await startRedis();
  onTestFinished(() => redis.stop());
  return { MYSQL_URL, REDIS_URL: redis.url };
}

/** Copies each folder of examples/ into `scratch`, and runs it on the kucun that is `installed` by then. */
export function describeApps(scratch: string, installed: string): void {
  describe('the example apps, copied out', { timeout: 240_000 }, () => {
    beforeAll(() => {
      for (const app of apps) copyOut(app, join(scratch, app), installed);
    });

    it.each(apps)('%s takes kucun from a file, and the rest at the versions tested here', (app) => {
      const { kucun, ...rest } = dependenciesOf(join(EXAMPLES, app));
      expect(kucun).toMatch(/^file:/);
      expect(dependenciesOf(ROOT)).toMatchObject(rest);
    });

    it('all serve HTTP with the same file', () => {
      const texts = ['checkout', 'flash-sale', 'chain', 'snapshots'].map((app) =>
        readFileSync(join(EXAMPLES, app, 'src/http.ts'), 'utf8'),
      );
      expect(new Set(texts).size).toBe(1);
    });

    it('type-check', async () => {
      const compilerOptions = { typeRoots: ['checkout/node_modules/@types'] };
      const config = { extends: './checkout/tsconfig.json', compilerOptions, include: ['*/src'] };
      writeFileSync(join(scratch, 'tsconfig.json'), JSON.stringify(config));
      expect(await run(scratch, [tool('tsc')])).toBe('');
    });

    for (const app of apps) {
      const story = (env: Env) => stories[app as keyof typeof stories](join(scratch, app), env);
      const also = alsoNeeds[app];
      it(`${app} runs with no server, or says which it needs`, () => story({}));
      describeWith(also ? ['mysql', also] : 'mysql', app, () => {
        it('runs on real servers', async () => story(await openServers(also)));
      });
    }
  });
}
