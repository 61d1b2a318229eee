import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';

export type Env = Record<string, string>;

export const NO_SERVERS = { MYSQL_URL: '', REDIS_URL: '', SEARCH_URL: '' };
export const PATIENTLY = { timeout: 60_000, interval: 50 };

/** Runs an app's start script without npm in between, so that a signal reaches it and its exit code shows. */
export async function startApp(folder: string, env: Env) {
  const [, ...args] = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8')).scripts.start.split(' ');
  const child = spawn(process.execPath, args, {
    cwd: folder,
    env: { ...process.env, ...NO_SERVERS, PORT: '0', ...env },
  });
  const closed = once(child, 'close');
  onTestFinished(() => void child.kill('SIGKILL'));
  let output = '';
  const origin = await new Promise<string>((resolve, reject) => {
    for (const stream of [child.stdout, child.stderr]) {
      stream.on('data', (text) => {
        output += text;
        const listening = /Listening on (\S+)\n/.exec(output);
        if (listening) resolve(listening[1] as string);
      });
    }
    closed.then(() => reject(new Error(`The app ended:\n${output}`)));
  });

  return {
    origin,
    output: () => output,
    async call(route: string, body?: unknown, headers: Env = {}) {
      const [method, path] = route.split(' ');
      const response = await fetch(origin + path, { method, headers, body: JSON.stringify(body) });
      return { status: response.status, body: await response.json() };
    },
    /** It must end by itself, having closed all that it opened. */
    async stop() {
      child.kill('SIGTERM');
      expect(await closed, output).toEqual([0, null]);
    },
  };
}

export type App = Awaited<ReturnType<typeof startApp>>;
