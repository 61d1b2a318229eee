import { format } from 'node:util';
import { createLedger, memoryStore } from '@kucun/core';
import { onTestFinished, vi } from 'vitest';
import { main } from '../src/main.ts';
import { fileOf } from './files.ts';

/** Runs the command line in this process, which saves compiling it for each command. */
export async function kucun(...args: string[]) {
  const output = { stdout: '', stderr: '' };
  const capture =
    (name) =>
    (text, ...rest) => {
      output[name] += Buffer.from(text).toString();
      rest.at(-1)?.call?.();
      return true;
    };
  const spies = [
    vi.spyOn(console, 'log').mockImplementation((...parts) => void capture('stdout')(`${format(...parts)}\n`)),
    vi.spyOn(process.stdout, 'write').mockImplementation(capture('stdout')),
    vi.spyOn(process.stderr, 'write').mockImplementation(capture('stderr')),
  ];
  try {
    await main(args);
    const json = args.includes('--json') && output.stdout ? JSON.parse(output.stdout) : undefined;
    return { status: process.exitCode ?? 0, ...output, json };
  } finally {
    process.exitCode = undefined;
    for (const spy of spies) spy.mockRestore();
  }
}

/** The flags for a config file that stands for this function. */
export function configOf(config) {
  const name = `kucun ${Math.random()}`;
  globalThis[name] = config;
  return ['--config', fileOf(`export default globalThis['${name}'];`, 'kucun.config.mjs')];
}

/** A ledger in memory, and commands that share its store. */
export function shop(store = memoryStore()) {
  const ledger = createLedger({ store });
  onTestFinished(() => ledger.close());
  const config = configOf(() => ({ ledger: createLedger({ store }) }));
  const run = (...args: string[]) => kucun(...args, ...config);
  return {
    ledger,
    run,
    importing: (content, ...args: string[]) => run('import', fileOf(content), '--json', ...args),
    async stock() {
      const levels = {};
      for await (const { location, sku, status, onHand } of ledger.scan()) {
        levels[`${sku}@${location}${status === 'saleable' ? '' : `/${status}`}`] = onHand;
      }
      return levels;
    },
  };
}
