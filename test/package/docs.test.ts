import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { ROOT } from '../../scripts/workspaces.ts';
import {
  createDatabase,
  describeWith,
  type Need,
  type PrivateServer,
  startRedis,
  startSearch,
} from '../servers/index.ts';
import { copyCheckout, run, scratchDirectory, tool } from './checkout.ts';
import { allExamples, type Example } from './examples.ts';

// Examples sit inside a built copy of the package, where `kucun` resolves to its `exports`.
const checkout = scratchDirectory();
const folder = join(checkout, 'doc-examples');
const examples = allExamples();
let typeErrors = '';
let search: Promise<PrivateServer> | undefined;

// Examples choose their own key and index names, so they stay off the shared Redis and OpenSearch.
const servers: { variable: string; need: Need; open(): Promise<string> }[] = [
  {
    variable: 'MYSQL_URL',
    need: 'mysql',
    async open() {
      const database = await createDatabase();
      onTestFinished(database.drop);
      return database.url;
    },
  },
  {
    variable: 'REDIS_URL',
    need: 'private redis',
    async open() {
      const redis = await startRedis();
      onTestFinished(() => redis.stop());
      return redis.url;
    },
  },
  {
    variable: 'SEARCH_URL',
    need: 'private search',
    async open() {
      search ??= startSearch();
      return (await search).url;
    },
  },
];

const stem = ({ page, line }: Example) => `${page.replaceAll('/', '_')}.${line}`;

beforeAll(async () => {
  copyCheckout(checkout);
  symlinkSync(join(ROOT, 'node_modules'), join(checkout, 'node_modules'));
  await run(checkout, ['npm', 'run', 'build']);
  mkdirSync(folder);
  // The padding makes a line in an error the line in the page.
  for (const example of examples)
    writeFileSync(join(folder, `${stem(example)}.mts`), '\n'.repeat(example.line) + example.code);
  const compilerOptions = { module: 'nodenext', target: 'es2023', strict: true, skipLibCheck: true, types: ['node'] };
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
  typeErrors = await run(folder, [tool('tsc'), '--pretty', 'false']).catch((error) => error.message);
}, 300_000);

afterAll(async () => (await search)?.stop());

it("type-checks the docs' examples against the built package", () => {
  expect(examples.length).toBeGreaterThan(0);
  expect(typeErrors).toBe('');
});

for (const example of examples.filter(({ isFragment }) => !isFragment)) {
  const used = servers.filter(({ variable }) => example.code.includes(variable));
  const name = `${example.page}:${example.line}`;
  const body = () => {
    it('runs to its end, and lets the process exit', { timeout: 240_000 }, async () => {
      const env: Record<string, string> = {};
      for (const { variable, open } of used) env[variable] = await open();
      await run(folder, [process.execPath, `${stem(example)}.mjs`], env, 60_000);
    });
  };
  describeWith(
    used.map(({ need }) => need),
    name,
    body,
  );
}
