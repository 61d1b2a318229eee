import { execFile } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { accessSync, constants } from 'node:fs';
import { createServer } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';

export const LOOPBACK = '127.0.0.1';
/** Redis Cluster's bus listens this far above the server's port, and we put OpenSearch's transport there too. */
export const SECOND_PORT_OFFSET = 10_000;

export const isRoot: boolean = process.getuid?.() === 0;

/** OpenSearch refuses to run as root, and the user it runs as instead cannot enter root's home. */
export const cacheDirectory: string = join(
  process.env.XDG_CACHE_HOME || (isRoot ? '/var/cache' : join(homedir(), '.cache')),
  'kucun-test-servers',
);

export async function run(program: string, args: readonly string[], timeoutMs = 600_000): Promise<string> {
  const { stdout } = await promisify(execFile)(program, args, { timeout: timeoutMs, maxBuffer: 2 ** 26 });
  return stdout.trim();
}

export function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

export function findOnPath(program: string): string | undefined {
  const directories = (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  return directories.map((directory) => join(directory, program)).find(isExecutable);
}

/** Stays below the ephemeral range, so that no outgoing connection takes the port while a killed server is down. */
export async function freePort(): Promise<number> {
  for (let attempt = 0; attempt < 100; attempt++) {
    const port = randomInt(12_000, 22_000);
    if ((await isFree(port)) && (await isFree(port + SECOND_PORT_OFFSET))) return port;
  }
  throw new Error('No free port between 12000 and 22000.');
}

function isFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer();
    server.once('error', () => resolve(false));
    server.listen(port, LOOPBACK, () => server.close(() => resolve(true)));
  });
}
