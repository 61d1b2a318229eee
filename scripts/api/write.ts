// Writes docs/api: a page for each entry, of the declarations and doc comments that the compiler emits.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import ts from 'typescript';
import { groupBy } from '../../packages/core/src/support/pages.ts';
import { type EntryPoint, entryPoints, ROOT } from '../workspaces.ts';
import { listingOf } from './listing.ts';
import { type Export, fileOf, Sources } from './sources.ts';

const FOLDER = join(ROOT, 'docs/api');
const INTRODUCTION = `# API reference

Every export of every entry, as its TypeScript declaration with its doc comments. \`npm run docs:api\` writes these pages from the sources.

- A factory's options, with their defaults, are in the \`…Options\` type that it names.
- What \`on(name, listener)\` can hear is in the part's \`…Events\` type.
- Every error is a \`KucunError\` with an \`ErrorCode\`. The [guarantees](../guarantees.md#when-a-call-throws) say what to do about each.
- A declaration without \`export\` cannot be imported. It is there because another one names it.
- \`kucun/adapter\`, \`kucun/platform\` and \`kucun/simulator\` are for those who write a store or a platform of their own.

| Entry | As a package of its own | Functions |
|---|---|---|
`;

const sources = new Sources();
const entries = entryPoints().sort((left, right) => (left.rootSpecifier < right.rootSpecifier ? -1 : 1));
const exportsOf = new Map(entries.map((entry) => [entry, sources.exportsOf(entry.source)]));
const homes = new Map<ts.Symbol, EntryPoint>();
for (const [entry, exports] of [...exportsOf].reverse()) for (const { symbol } of exports) homes.set(symbol, entry);

function pageName({ rootSpecifier }: EntryPoint): string {
  return `${rootSpecifier.replaceAll('/', '-')}.md`;
}

/** The folder under `src` that declares it. */
function topicOf({ symbol }: Export): string {
  return /\/src\/([\w-]+)\//.exec(fileOf(symbol)?.fileName ?? '')?.[1] ?? '';
}

/** Functions come first, then classes, then types. */
function rankOf({ symbol }: Export): number {
  return symbol.flags & ts.SymbolFlags.Function ? 0 : symbol.flags & ts.SymbolFlags.Value ? 1 : 2;
}

function codeOf(entry: EntryPoint, exports: readonly Export[]): string {
  const queue: { name?: string; symbol: ts.Symbol }[] = exports.toSorted((left, right) => rankOf(left) - rankOf(right));
  const texts: string[] = [];
  for (const { name, symbol } of queue) {
    const { text, mentions } = listingOf(sources, symbol, name);
    texts.push(text);
    for (const mentioned of mentions) {
      if (!homes.has(mentioned)) queue.push({ symbol: mentioned });
      homes.set(mentioned, homes.get(mentioned) ?? entry);
    }
  }
  return `\`\`\`ts\n${texts.join('\n\n')}\n\`\`\``;
}

function pageOf(entry: EntryPoint, exports: readonly Export[]): string {
  const byHome = groupBy(exports, ({ symbol }) => homes.get(symbol) as EntryPoint);
  const topics = [...groupBy(byHome.get(entry) ?? [], topicOf)].sort(([left], [right]) => (left < right ? -1 : 1));
  const hasSections = exports.length > 15;
  const sections = hasSections
    ? topics.map(([topic, some]) => `${topic && `## ${topic}\n\n`}${codeOf(entry, some)}`)
    : [codeOf(entry, byHome.get(entry) ?? [])];
  const contents = topics.flatMap(([topic]) => (hasSections && topic ? `[${topic}](#${topic})` : [])).join(' · ');
  const shared = [...byHome]
    .filter(([home]) => home !== entry)
    .map(([home, some]) => `Also exports ${codeList(some)} of [${home.rootSpecifier}](${pageName(home)}).`);
  const note = 'Part of the [API reference](README.md), written by `npm run docs:api`.';
  return `${[`# ${entry.rootSpecifier}`, note, contents, ...shared, ...sections].filter(Boolean).join('\n\n')}\n`;
}

function codeList(exports: readonly Export[]): string {
  return exports.map(({ name }) => `\`${name}\``).join(', ');
}

function rowOf([entry, exports]: [EntryPoint, Export[]]): string {
  const functions = exports.filter((one) => rankOf(one) === 0).sort((left, right) => (left.name < right.name ? -1 : 1));
  const listed = functions.length > 25 ? `${functions.length} helpers` : codeList(functions);
  return `| [${entry.rootSpecifier}](${pageName(entry)}) | \`${entry.specifier}\` | ${listed} |\n`;
}

rmSync(FOLDER, { recursive: true, force: true });
mkdirSync(FOLDER);
writeFileSync(join(FOLDER, 'README.md'), INTRODUCTION + [...exportsOf].map(rowOf).join(''));
for (const [entry, exports] of exportsOf) writeFileSync(join(FOLDER, pageName(entry)), pageOf(entry, exports));
