import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { Bench } from './suite.ts';

export type Request = { id: number; args: unknown[] } & ({ module: string } | { object: number; method: string });
export type Reply = { id: number; value?: unknown; error?: unknown };

/** Builds objects in another Node process. Their methods must be async, and take and give cloneable values. */
export class OtherProcess {
  readonly #child: ChildProcess;
  readonly #exited: Promise<unknown>;
  readonly #waiting: Map<number, (reply: Reply) => void> = new Map();
  #nextId: number = 0;

  /** A `built` child.ts needs none of this process's flags, but for those that profile it. */
  constructor(bench: Bench, built?: URL) {
    const flags = process.execArgv.filter((flag) => !built || flag.startsWith('--cpu-prof'));
    this.#child = fork(built ?? new URL('./child.ts', import.meta.url), {
      execArgv: [...flags, '--expose-gc'],
      serialization: 'advanced',
    });
    this.#exited = once(this.#child, 'exit');
    this.#child.on('message', (reply: Reply) => this.#waiting.get(reply.id)?.(reply));
    this.#child.on('exit', (code, signal) => {
      const error = new Error(`A benchmark process ended with ${signal ?? code}.`);
      for (const [id, settle] of this.#waiting) settle({ id, error });
    });
    bench.defer(() => {
      if (this.#child.connected) this.#child.disconnect();
      return this.#exited;
    });
  }

  /** Makes `new Class(...args)` there, where `Class` is the module's default export. */
  async create<Remote extends object>(module: URL, ...args: unknown[]): Promise<Remote> {
    const object = this.#nextId++;
    await this.#ask({ id: object, module: module.href, args });
    return new Proxy({} as Remote, {
      get: (_, method: string) =>
        method === 'then' ? undefined : (...args: unknown[]) => this.#ask({ id: this.#nextId++, object, method, args }),
    });
  }

  #ask(request: Request): Promise<unknown> {
    return new Promise((resolve, reject) => {
      this.#waiting.set(request.id, ({ value, error }) => {
        this.#waiting.delete(request.id);
        if (error) reject(error);
        else resolve(value);
      });
      this.#child.send(request, (error) => error && reject(error));
    });
  }
}

export interface Memory {
  heapBytes: number;
  rssBytes: number;
}

/** Call it in an `OtherProcess`, which may force a collection. */
export function memoryAfterCollection(): Memory {
  if (!globalThis.gc) throw new Error('Measuring memory needs --expose-gc.');
  globalThis.gc();
  const { heapUsed, rss } = process.memoryUsage();
  return { heapBytes: heapUsed, rssBytes: rss };
}

/** On Linux, a child's `maxRSS` starts at the size that its parent had. */
export function peakRssBytes(): number {
  if (process.platform !== 'linux') return process.resourceUsage().maxRSS * 1024;
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))?.[1]) * 1024;
}
