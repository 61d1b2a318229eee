import { createHash } from 'node:crypto';
import { Server } from '../network.ts';
import type { Scheduler } from '../runtime/scheduler.ts';
import type { RedisClient } from './client.ts';
import { Keyspace, type Reply, ReplyError } from './keyspace.ts';
import { evaluate } from './lua.ts';

/** A command as it ran, with a script's text in place of its hash. */
export interface Exchange {
  readonly at: number;
  readonly command: string;
  readonly args: readonly string[];
  readonly reply: Reply;
}

export class RedisServer extends Server {
  /** The primary's. After a failover, a client goes on with the old one until its connection is cut. */
  keyspace: Keyspace = new Keyspace();
  readonly scripts: Map<string, string> = new Map();
  readonly clients: RedisClient[] = [];
  onExchange: ((exchange: Exchange) => void) | undefined;
  readonly #scheduler: Scheduler;

  constructor(name: string, scheduler: Scheduler) {
    super(name);
    this.#scheduler = scheduler;
  }

  execute(keyspace: Keyspace, command: string, args: string[]): Reply | ReplyError {
    const isScript = command === 'eval' || command === 'evalsha';
    const [first = ''] = args;
    if (command === 'eval') this.scripts.set(createHash('sha1').update(first).digest('hex'), first);
    if (command === 'evalsha' && !this.scripts.has(first)) return new ReplyError('NOSCRIPT No matching script.');
    if (command === 'evalsha') args = [this.scripts.get(first) as string, ...args.slice(1)];
    try {
      const reply = isScript ? this.#evaluate(keyspace, args) : keyspace.execute(command, args);
      this.onExchange?.({
        at: this.#scheduler.date,
        command: isScript ? 'eval' : command,
        args,
        reply: structuredClone(reply),
      });
      return reply;
    } catch (error) {
      if (error instanceof ReplyError) return error;
      throw error;
    }
  }

  #evaluate(keyspace: Keyspace, [source = '', keyCount, ...rest]: string[]): Reply {
    const { date } = this.#scheduler;
    return evaluate(source, rest.slice(0, Number(keyCount)), rest.slice(Number(keyCount)), (command, args) =>
      command === 'TIME' ? timeReply(date) : keyspace.execute(command, args),
    );
  }
}

function timeReply(date: number): [seconds: string, microseconds: string] {
  return [String(Math.floor(date / 1000)), String((date % 1000) * 1000)];
}
