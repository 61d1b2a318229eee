import type { ServerKind, ServerOptions } from './kind.ts';
import { type KindName, kinds } from './kinds.ts';
import { PrivateServer, untilReady, whenOrphaned } from './process.ts';
import { findProgram } from './programs.ts';
import { freePort, LOOPBACK, run } from './system.ts';

export interface Server {
  url: string;
  stop(): Promise<void>;
}

/** There is no way to get the server on this machine, as opposed to a server that fails to start. */
export class NoServerError extends Error {}

/** The server that the environment names, else a new one: from its program (with `options`), else in Docker. */
export async function obtainServer(name: KindName, options?: ServerOptions): Promise<Server> {
  const kind = kinds[name];
  const url = process.env[kind.variable];
  if (url) return { url, stop: async (): Promise<void> => undefined };
  try {
    await findProgram(kind);
  } catch (error) {
    if (await hasDocker()) return startContainer(kind);
    throw new NoServerError(
      `No ${kind.title}: ${(error as Error).message}, and Docker is not running. ` +
        `Set ${kind.variable} (such as ${kind.url(kind.docker.port)}), or install one of the three.`,
    );
  }
  return PrivateServer.start(kind, options);
}

function hasDocker(): Promise<boolean> {
  return run('docker', ['info'], 20_000).then(
    () => true,
    () => false,
  );
}

async function startContainer(kind: ServerKind): Promise<Server> {
  const { image, env, args } = kind.docker;
  const port = await freePort();
  const settings = [`--publish=${LOOPBACK}:${port}:${kind.docker.port}`, ...env.map((pair) => `--env=${pair}`)];
  const id = await run('docker', ['run', '--detach', '--rm', ...settings, image, ...args]);
  const release = whenOrphaned('docker rm --force --volumes "$1"', [id]);
  const url = kind.url(port);
  await untilReady(kind, url, () => true);
  const stop = async (): Promise<void> => {
    await run('docker', ['rm', '--force', '--volumes', id]);
    release();
  };
  return { url, stop };
}
