import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { type ConsoleOptions, createConsole } from '@kucun/console';
import { invalidInput } from '@kucun/core/adapter';
import type { SetupFlags } from '../config/flags.ts';
import { withSetup } from '../config/setup.ts';
import { catchSignals } from '../signals.ts';
import { warn } from '../terminal.ts';

interface Flags extends SetupFlags {
  port: string;
  host: string;
  demo?: boolean;
}

async function serve(options: ConsoleOptions, { host, port, json }: Flags, fragment: string = ''): Promise<void> {
  const handler = createConsole({ logger: { info: warn, warn, error: warn }, ...options });
  const server = createServer(handler.node).listen(Number(port), host);
  await once(server, 'listening');
  const stopping = once(catchSignals().signal, 'abort');
  await handler.start();
  const url = `http://${host.includes(':') ? `[${host}]` : host}:${(server.address() as AddressInfo).port}/${fragment}`;
  console.log(json ? JSON.stringify({ url }) : `The console is at ${url}\nPress Ctrl+C to stop it.`);
  await stopping;
  server.close().closeAllConnections();
  // A snapshot begun here is handed back, for a worker to go on with.
  await Promise.all([handler.stop(), options.snapshotJob?.stop()]);
}

async function serveDemo(flags: Flags): Promise<void> {
  if (flags.config !== undefined || flags.mysql !== undefined) throw invalidInput('--demo takes no config or servers.');
  const { openDemoShop } = await import('../demo/shop.ts');
  const { parts, close } = await openDemoShop();
  const token = randomBytes(16).toString('hex');
  await serve({ ...parts, token, refreshMs: 1000 }, flags, `#token=${token}`).finally(close);
}

export async function run(flags: Flags): Promise<void> {
  if (!/^\d+$/.test(flags.port) || Number(flags.port) > 65_535) throw invalidInput('--port must be from 0 to 65535.');
  if (flags.demo) return serveDemo(flags);
  const { KUCUN_CONSOLE_TOKEN, KUCUN_CONSOLE_READ_ONLY_TOKEN } = process.env;
  const tokens = { token: KUCUN_CONSOLE_TOKEN || undefined, readOnlyToken: KUCUN_CONSOLE_READ_ONLY_TOKEN || undefined };
  await withSetup(flags, (setup) => {
    const settings = { ...tokens, ...setup.console };
    if (!(settings.authorize ?? settings.token ?? settings.readOnlyToken)) {
      throw invalidInput(
        'Set KUCUN_CONSOLE_TOKEN to 16 or more random characters, or give the config a console.authorize.',
      );
    }
    return serve({ ...setup, ...settings }, flags);
  });
}
