import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../../scripts/workspaces.ts';

export interface Example {
  page: string;
  /** The line of its opening fence. */
  line: number;
  code: string;
  /** Type-checked but not run. */
  isFragment: boolean;
}

export function examplesOf(page: string): Example[] {
  const text = readFileSync(join(ROOT, page), 'utf8');
  return [...text.matchAll(/^ *```(?:ts|typescript)\b(.*)\r?\n([\s\S]*?)^ *```/gm)].map((match) => ({
    page,
    line: text.slice(0, match.index).split('\n').length,
    code: match[2] as string,
    isFragment: match[1]?.trim() === 'fragment',
  }));
}

export function allExamples(): Example[] {
  const docs = readdirSync(join(ROOT, 'docs'), { recursive: true }).map((file) => `docs/${file}`);
  const pages = ['README.md', 'README.zh-CN.md', ...docs.sort()];
  return pages
    .filter((page) => page.endsWith('.md') && !page.startsWith('docs/api') && existsSync(join(ROOT, page)))
    .flatMap(examplesOf);
}
