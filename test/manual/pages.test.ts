import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import GithubSlugger from 'github-slugger';
import MarkdownIt from 'markdown-it';
import { expect, it } from 'vitest';
import { ROOT } from '../../scripts/workspaces.ts';

const markdown = new MarkdownIt({ html: true });

function pagesIn(folder: string): string[] {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    if (/^(\.|node_modules$|dist$)/.test(entry.name)) return [];
    return entry.isDirectory()
      ? pagesIn(join(folder, entry.name))
      : entry.name.endsWith('.md')
        ? [join(folder, entry.name)]
        : [];
  });
}

function parse(path: string) {
  const tokens = markdown.parse(readFileSync(path, 'utf8'), {});
  const slugger = new GithubSlugger();
  const headings = tokens.filter((_, index) => tokens[index - 1]?.type === 'heading_open');
  const inline = tokens.flatMap(({ children }) => children ?? []);
  return {
    tokens,
    anchors: headings.map(({ children }) => slugger.slug(children.map(({ content }) => content).join(''))),
    links: inline.flatMap((token) => token.attrGet('href') ?? token.attrGet('src') ?? []).map(decodeURI),
  };
}

const pages = new Map(pagesIn(ROOT).map((path) => [path, parse(path)]));
const [english, chinese] = ['README.md', 'README.zh-CN.md'].map((name) => pages.get(join(ROOT, name)));

it('has no link to a missing file or heading', () => {
  const broken = [...pages].flatMap(([page, { links }]) =>
    links
      .filter((link) => !/^https?:/.test(link))
      .filter((link) => {
        const [path, anchor] = link.split('#');
        const target = path ? resolve(dirname(page), path) : page;
        return !existsSync(target) || (anchor !== undefined && !pages.get(target)?.anchors.includes(anchor));
      })
      .map((link) => `${relative(ROOT, page)}: ${link}`),
  );
  expect(broken).toEqual([]);
});

it('links every guide from the README', () => {
  const guides = [...pages.keys()].map((page) => relative(ROOT, page)).filter((page) => dirname(page) === 'docs');
  expect(guides.filter((guide) => !english.links.includes(guide))).toEqual([]);
});

it('keeps the Chinese README the twin of the English', () => {
  const outline = ({ tokens, links }) => {
    const prose = tokens.flatMap(({ children }) => children ?? []).filter(({ type }) => type === 'text');
    return {
      blocks: tokens.map(({ type }) => type),
      code: tokens.filter(({ type }) => type === 'fence').map(({ content }) => content.replace(/ +# .*/g, '')),
      links: links.filter((link) => !link.startsWith('README')).sort(),
      figures: prose.flatMap(({ content }) => content.match(/\d+([.,]\d+)*/g) ?? []).sort(),
    };
  };
  expect(outline(chinese)).toEqual(outline(english));
});
