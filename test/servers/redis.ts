import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { connect } from 'node:net';
import { join } from 'node:path';
import type { Launch, ServerKind, Site } from './kind.ts';
import { LOOPBACK } from './system.ts';

export const redis: ServerKind = {
  title: 'Redis',
  variable: 'KUCUN_TEST_REDIS_URL',
  program: 'redis-server',
  condaPackage: 'redis-server',
  docker: { image: 'redis:8', port: 6379, env: [], args: ['--save', '', '--appendonly', 'yes'] },
  url: (port: number): string => `redis://${LOOPBACK}:${port}`,
  prepare,
  ping,
};

async function prepare({ directory, port, config = '' }: Site): Promise<Launch> {
  const file = join(directory, 'redis.conf');
  const lines = [`bind ${LOOPBACK}`, `port ${port}`, `dir "${directory}"`, 'save ""', 'appendonly yes', config];
  await writeFile(file, `${lines.join('\n')}\n`);
  return { args: [file] };
}

async function ping(url: string): Promise<void> {
  const { hostname, port } = new URL(url);
  const socket = connect(Number(port), hostname);
  try {
    socket.write('PING\r\n');
    const [reply] = await once(socket, 'data', { signal: AbortSignal.timeout(2000) });
    if (String(reply).startsWith('-LOADING')) throw new Error('Redis is still loading its data.');
  } finally {
    socket.destroy();
  }
}
