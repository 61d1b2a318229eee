import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';
import { entryPoints } from './scripts/workspaces.ts';
import { LongFilesFirst } from './test/servers/long-files-first.ts';

// Tests run on the sources, never on an earlier build.
const alias = entryPoints().map(({ specifier, rootSpecifier, source }) => ({
  find: new RegExp(`^(?:${specifier}|${rootSpecifier})$`),
  replacement: source,
}));

export default defineConfig({
  resolve: { alias, tsconfigPaths: true },
  test: {
    include: ['packages/*/test/**/*.test.ts', 'test/**/*.test.ts'],
    // Vitest otherwise empties a style sheet, even one that is imported as text.
    css: { include: /\?raw$/ },
    // Vitest would leave one of two cores idle. So every file shares the servers with another.
    maxWorkers: Math.max(2, availableParallelism() - 1),
    sequence: { sequencer: LongFilesFirst },
    // These only end a test that hangs. On a busy machine, one of a second has taken more than thirty.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    globalSetup: 'test/servers/global-setup.ts',
  },
});
