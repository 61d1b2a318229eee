import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pRetry from 'p-retry';
import type { Launch, ServerKind, ServerOptions } from './kind.ts';
import { findProgram } from './programs.ts';
import { freePort, LOOPBACK } from './system.ts';

const START_TIMEOUT_MS = 180_000;

/** A server of one's own, on a free loopback port. */
export class PrivateServer {
  readonly host: string = LOOPBACK;
  readonly url: string;
  private child: ChildProcess | undefined;
  private release: (() => void) | undefined;

  private constructor(
    private readonly kind: ServerKind,
    private readonly program: string,
    private readonly launch: Launch,
    readonly directory: string,
    readonly port: number,
  ) {
    this.url = kind.url(port);
  }

  static async start(kind: ServerKind, options: ServerOptions = {}): Promise<PrivateServer> {
    const program = await findProgram(kind);
    const directory = await mkdtemp(join(tmpdir(), `kucun-${kind.program}-`));
    let server: PrivateServer | undefined;
    try {
      const port = await freePort();
      const launch = await kind.prepare({ ...options, program, directory, port });
      launch.args.push(...(options.args ?? []));
      server = new PrivateServer(kind, program, launch, directory, port);
      await server.restart();
      return server;
    } catch (error) {
      await (server?.stop() ?? rm(directory, { recursive: true, force: true }));
      throw error;
    }
  }

  /** Ends the process, by default as a crash would. Its data and port stay for `restart()`. */
  async kill(signal: 'SIGKILL' | 'SIGTERM' = 'SIGKILL'): Promise<void> {
    const child = this.child;
    if (!child || hasEnded(child)) return;
    child.ref();
    child.kill(signal);
    await once(child, 'exit');
  }

  /** Freezes the process, as a hung machine would be, until `resume()`. */
  pause(): void {
    this.child?.kill('SIGSTOP');
  }

  resume(): void {
    this.child?.kill('SIGCONT');
  }

  /** Kills it if it runs, then starts it on the same port and data, with `args` added this once. */
  async restart({ args = [] }: Pick<ServerOptions, 'args'> = {}): Promise<void> {
    await this.kill();
    const child = await this.spawn(args);
    try {
      await untilReady(this.kind, this.url, () => !hasEnded(child));
    } catch (cause) {
      throw new Error(`${this.kind.title} did not start. Its log ends:\n${(await this.log()).slice(-3000)}`, { cause });
    }
  }

  /** Ends it and removes its data. Safe to repeat. */
  async stop(): Promise<void> {
    await this.kill();
    this.release?.();
    await rm(this.directory, { recursive: true, force: true, maxRetries: 3 });
  }

  log(): Promise<string> {
    return readFile(join(this.directory, 'output.log'), 'utf8');
  }

  private async spawn(extraArgs: readonly string[]): Promise<ChildProcess> {
    const { args, env, ...user } = this.launch;
    const log = openSync(join(this.directory, 'output.log'), 'a');
    const child = spawn(this.program, [...args, ...extraArgs], {
      ...user,
      cwd: this.directory,
      env: { ...process.env, ...env },
      stdio: ['ignore', log, log],
    });
    closeSync(log);
    await once(child, 'spawn');
    child.unref();
    this.child = child;
    this.release = whenOrphaned('kill -9 "$1"; sleep 1; rm -rf "$2"', [String(child.pid), this.directory]);
    child.once('exit', this.release);
    return child;
  }
}

function hasEnded(child: ChildProcess): boolean {
  return child.exitCode !== null || child.signalCode !== null;
}

export async function untilReady(kind: ServerKind, url: string, isAlive: () => boolean): Promise<void> {
  const pace = { retries: Number.POSITIVE_INFINITY, minTimeout: 20, maxTimeout: 100, maxRetryTime: START_TIMEOUT_MS };
  await pRetry(() => kind.ping(url), { ...pace, shouldRetry: isAlive });
}

/** Runs a shell script once this process has ended, however it ends. The function returned calls that off. */
export function whenOrphaned(script: string, args: readonly string[]): () => void {
  const watcher = spawn('sh', ['-c', `read -r _; ${script}`, 'sh', ...args], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  watcher.unref();
  return () => void watcher.kill('SIGKILL');
}
