import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { join } from 'node:path';
import type { TcpProxy } from '../../servers/index.ts';
import { whenOrphaned } from '../../servers/process.ts';
import type { Posting } from '../shop/plan.ts';
import type { Requests } from '../shop/process.ts';

export type ServerName = 'mysql' | 'redis' | 'search';
type Reply = [id: number, result?: unknown, error?: string];

/** A place for one process under test, with a proxy of its own to each server. */
export class Member {
  /** Of its log. */
  name = '';
  #child!: ChildProcess;
  #waiting: Map<number, (reply: Reply) => void> = new Map();
  #ready: Promise<unknown> = Promise.resolve();
  #requests = 0;
  #mayEnd = false;

  constructor(
    readonly proxies: Record<ServerName, TcpProxy>,
    private readonly program: string,
    private readonly nextPosting: () => Posting,
    private readonly crashed: (error: Error) => void,
  ) {}

  /** Resolves once the process takes requests. */
  async start(): Promise<void> {
    const posting = this.nextPosting();
    const { mysql, redis, search } = this.proxies;
    const urls = { ...posting.urls, mysql: mysql.url, redis: redis.url, search: search.url };
    this.name = `process-${posting.number}`;
    const output = join(posting.directory, `${this.name}.log`);
    const file = openSync(output, 'a');
    const options = { execArgv: ['--expose-gc'], stdio: ['ignore' as const, file, file, 'ipc' as const] };
    this.#child = fork(this.program, [JSON.stringify({ ...posting, urls })], options);
    closeSync(file);
    const waiting = new Map<number, (reply: Reply) => void>();
    [this.#waiting, this.#mayEnd] = [waiting, false];
    // One that is paused would not notice that the conductor has gone.
    const release = whenOrphaned('kill -9 "$1"', [String(this.#child.pid)]);
    this.#child.on('message', (reply: Reply) => waiting.get(reply[0])?.(reply));
    this.#child.once('exit', (code) => {
      release();
      if (!this.#mayEnd || code) this.crashed(new Error(`A process ended with code ${code}. See ${output}.`));
      for (const [id, settle] of waiting) settle([id, undefined, 'The process has ended.']);
    });
    this.#ready = this.#reply(0);
    await this.#ready;
  }

  async ask<Name extends keyof Requests>(
    name: Name,
    ...[argument]: Parameters<Requests[Name]>
  ): Promise<Awaited<ReturnType<Requests[Name]>>> {
    await this.#ready;
    const id = ++this.#requests;
    const reply = this.#reply(id);
    this.#child.send([id, name, argument], (error) => error && this.#waiting.get(id)?.([id, undefined, String(error)]));
    return (await reply) as never;
  }

  signal(signal: 'SIGSTOP' | 'SIGCONT'): void {
    this.#child.kill(signal);
  }

  kill(): Promise<void> {
    return this.#end(() => this.#child.kill('SIGKILL'));
  }

  /** Has the process close what it opened, and waits until it ends by itself. */
  close(): Promise<void> {
    return this.#end(() => this.ask('close'));
  }

  async #end(cause: () => unknown): Promise<void> {
    this.#mayEnd = true;
    if (this.#child?.exitCode !== null || this.#child.signalCode !== null) return;
    await Promise.all([once(this.#child, 'exit'), cause()]);
  }

  #reply(id: number): Promise<unknown> {
    const waiting = this.#waiting;
    return new Promise((resolve, reject) => {
      waiting.set(id, ([, result, error]) => {
        waiting.delete(id);
        if (error === undefined) resolve(result);
        else reject(new Error(error));
      });
    });
  }
}
