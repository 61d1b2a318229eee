import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { isKucunError } from '@kucun/core';
import { invalidInput, messageOf } from '@kucun/core/adapter';
import type { Config } from './config.ts';

const USUAL_NAMES = ['ts', 'mts', 'js', 'mjs'].map((extension) => `kucun.config.${extension}`);

/** Only the working directory is searched: a config file is code, and names the database that is written to. */
export function findConfig(): string | undefined {
  const found = USUAL_NAMES.filter((name) => existsSync(name));
  if (found.length > 1) throw invalidInput(`Both ${found.join(' and ')} are here. Choose with --config.`);
  return found[0];
}

async function defaultExportOf(path: string): Promise<unknown> {
  if (!/\.[cm]?ts$/.test(path)) return (await import(pathToFileURL(path).href)).default;
  const { createJiti } = await import('jiti');
  // Its cache would put the file's text, with any secrets in it, into a shared directory.
  return createJiti(path, { tryNative: true, fsCache: false }).import(path, { default: true });
}

/** A factory names the option that is wrong, but not that it was this file which called it. */
function blaming(path: string, config: Config): Config {
  return async (host) => {
    try {
      return await config(host);
    } catch (error) {
      throw isKucunError(error, 'INVALID_INPUT') ? invalidInput(`In ${path}: ${error.message}`) : error;
    }
  };
}

export async function loadConfig(path: string): Promise<Config> {
  if (!existsSync(path)) throw invalidInput(`There is no config file ${path}.`);
  const config = await defaultExportOf(resolve(path)).catch((error: unknown) => {
    throw invalidInput(`Cannot load ${path}: ${messageOf(error)}`);
  });
  if (typeof config === 'function') return blaming(path, config as Config);
  throw invalidInput(`${path} must have \`export default defineConfig((host) => ({ ledger }))\`.`);
}
