import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import type { Program } from './kind.ts';
import { whenOrphaned } from './process.ts';
import { findProgram } from './programs.ts';

export const kcat: Program = { title: 'Kafka mock', program: 'kcat', condaPackage: 'kafkacat' };

export interface KafkaMock {
  /** `host:port`, on loopback. */
  readonly address: string;
  pause(): void;
  resume(): void;
  stop(): Promise<void>;
}

/** librdkafka's mock of a broker. It lives inside a producer that waits for input, and chooses its own port. */
export async function startKafkaMock(): Promise<KafkaMock> {
  // The mock takes the place of the broker named, which is never contacted.
  const args = ['-P', '-b', '127.0.0.1:1', '-t', 'unused', '-X', 'test.mock.num.brokers=1'];
  const child = spawn(await findProgram(kcat), args, { stdio: ['pipe', 'ignore', 'pipe'] });
  const ended = once(child, 'exit');
  child.once('exit', whenOrphaned('kill -9 "$1"', [String(child.pid)]));
  const address = await new Promise<string>((resolve, reject) => {
    const lines: string[] = [];
    createInterface(child.stderr).on('line', (line) => {
      const found = /replaced with (\S+)/.exec(line)?.[1];
      if (found) resolve(found);
      else lines.push(line);
    });
    ended.then(() => reject(new Error(`kcat did not start its mock: ${lines.join('\n')}`)), reject);
  });
  return {
    address,
    pause: (): void => void child.kill('SIGSTOP'),
    resume: (): void => void child.kill('SIGCONT'),
    async stop(): Promise<void> {
      child.kill('SIGKILL');
      await ended;
    },
  };
}
