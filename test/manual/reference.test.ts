// The pages that must name all that the sources have.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { Sources } from '../../scripts/api/sources.ts';
import { entryPoints, ROOT } from '../../scripts/workspaces.ts';

const read = (path: string) => readFileSync(join(ROOT, path), 'utf8');
const captured = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map(([, name]) => name);
const distinct = (names: string[]) => [...new Set(names)].sort();
const members = (type) => (type.isUnion() ? type.types : [type]);
let sources: Sources;

beforeAll(() => {
  // Names and literal types need no library's declarations, which take most of the time to load.
  sources = new Sources({ noLib: true, noResolve: true, types: [] });
});

it.each(entryPoints())(
  'the API reference has the exports of $rootSpecifier, and no others',
  ({ source, rootSpecifier }) => {
    const page = read(`docs/api/${rootSpecifier.replaceAll('/', '-')}.md`);
    const own = captured(page, /^export (?:abstract )?\w+ (\w+)/gm);
    const shared = captured(captured(page, /^Also exports (.*)/gm).join(), /`(?:\w+\.)?(\w+)`/g);
    const exported = sources.exportsOf(source).map(({ symbol }) => symbol.name);
    expect(distinct([...own, ...shared]), 'Run npm run docs:api').toEqual(distinct(exported));
  },
);

it('the runbook has every rule, health problem and alert, and no others', () => {
  const { checker } = sources;
  const exports = sources.exportsOf(join(ROOT, 'packages/core/src/index.ts'));
  const typeOf = (wanted) => checker.getDeclaredTypeOfSymbol(exports.find(({ name }) => name === wanted).symbol);
  const valuesOf = (type, field) => members(checker.getTypeOfSymbol(type.getProperty(field))).map(({ value }) => value);
  const alerts = members(typeOf('Alert')).flatMap((alert) => {
    const [part, another] = valuesOf(alert, 'part');
    return valuesOf(alert, 'kind').map((kind) => `${another ? '*' : part}/${kind}`);
  });

  const rows = captured(read('docs/monitoring.md').split('## Runbook')[1], /^\|(.*)\|$/gm).map((row) => row.split('|'));
  const column = (index) =>
    distinct(rows.flatMap((cells) => (cells[3].trim() ? captured(cells[index], /`(.+?)`/g) : [])));
  expect(column(0)).toEqual(distinct(captured(read('monitoring/alerts.yml'), /- alert: (\w+)/g)));
  expect(column(1)).toEqual(distinct(valuesOf(typeOf('Problem'), 'kind')));
  expect(column(2)).toEqual(distinct(alerts));
});
