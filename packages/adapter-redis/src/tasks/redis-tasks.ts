import { type KeyRange, type TaskRow, type TaskRows, type TaskStore, Tasks, type TaskWrite } from '@kucun/core/adapter';
import type { Argument, RedisOptions } from '../connection/client.ts';
import { Connection } from '../connection/connection.ts';
import { Script } from '../connection/script.ts';
import readSource from './read.lua?raw';
import writeSource from './write.lua?raw';

const READ = new Script(readSource, { writes: false });
const WRITE = new Script(writeSource, { writes: true });
/** No UTF-8 text holds this byte. */
const PAST_ALL_TEXT = Uint8Array.of(0xff);

class RedisTaskStore implements TaskStore {
  readonly #connection: Connection;
  readonly #keys: readonly string[];

  constructor(connection: Connection) {
    this.#connection = connection;
    // One Cluster slot, so that a write can check any lease.
    this.#keys = ['rows', 'places', 'receipts'].map((name) => `${connection.prefix}{tasks}:${name}`);
  }

  read(keys: readonly string[]): Promise<TaskRows> {
    return this.#read(['keys', ...keys]);
  }

  scan({ prefix, after, limit }: KeyRange): Promise<TaskRows> {
    const max = Buffer.concat([Buffer.from(`(${prefix}`), PAST_ALL_TEXT]);
    return this.#read(['range', after === undefined ? `[${prefix}` : `(${after}`, max, limit]);
  }

  async write({ key, expected = '', guard, before, stamp, next }: TaskWrite): Promise<boolean> {
    const checks = [key, expected, guard?.key ?? '', guard?.stamp ?? '', before, this.#connection.timeoutMs];
    const args = [...checks, stamp, next?.place ?? '', next?.value ?? ''];
    return Number(await this.#connection.run(WRITE, this.#keys, args)) === 1;
  }

  async #read(args: readonly Argument[]): Promise<TaskRows> {
    const reply = await this.#connection.run<string[]>(READ, this.#keys, args);
    const rows: TaskRow[] = [];
    for (let index = 2; index < reply.length; index += 4) {
      const [key, stamp, place, value] = reply.slice(index, index + 4) as [string, string, string, string];
      rows.push({ key, stamp, place, value });
    }
    return { now: Number(reply[0]) * 1000 + Number(reply[1]) / 1000, rows };
  }
}

/** Background work shared through Redis, and as durable as that Redis is. */
export function redisTasks(options: RedisOptions): Tasks {
  return new Tasks(new RedisTaskStore(new Connection(options)));
}
