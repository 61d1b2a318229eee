import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { describe, expect, it, onTestFinished } from 'vitest';
import { ROOT } from '../../../scripts/workspaces.ts';

const CONFIG = 'packages/cli/test/console.config.mjs';

function start(script, args, variables = {}) {
  const env = {
    ...process.env,
    KUCUN_CONSOLE_TOKEN: '',
    KUCUN_CONSOLE_READ_ONLY_TOKEN: '',
    INIT_CWD: ROOT,
    ...variables,
  };
  const command = ['--import', './scripts/source.mjs', `packages/cli/src/${script}`, ...args, '--port', '0', '--json'];
  const child = spawn(process.execPath, command, { cwd: ROOT, env });
  onTestFinished(() => void child.kill('SIGKILL'));
  const ended = Promise.all([once(child, 'exit'), text(child.stderr)]).then(([[status], stderr]) => ({
    status,
    stderr,
  }));
  const url = once(createInterface(child.stdout), 'line').then(([line]) => new URL(JSON.parse(line).url));
  return {
    child,
    ended,
    url: () => Promise.race([url, ended.then(({ stderr }) => Promise.reject(new Error(stderr)))]),
  };
}

const bearer = (token) => ({ headers: { authorization: `Bearer ${token}` } });

describe('kucun console', { timeout: 120_000 }, () => {
  it('does not start without a token', async () => {
    const { ended } = start('bin.ts', ['console', '--config', CONFIG]);
    expect(await ended).toEqual({ status: 2, stderr: expect.stringContaining('KUCUN_CONSOLE_TOKEN') });
  });

  it("serves the config's parts on loopback until it is stopped", async () => {
    const token = 'viewer-token-0123456789';
    const { child, url, ended } = start('bin.ts', ['console', '--config', CONFIG], {
      KUCUN_CONSOLE_READ_ONLY_TOKEN: token,
    });
    const address = await url();
    expect([address.hostname, address.hash, (await fetch(address)).status]).toEqual(['127.0.0.1', '', 401]);
    expect(await (await fetch(address, bearer(token))).text()).toMatch(/Read-only.*Asia\/Shanghai/s);
    child.kill('SIGTERM');
    expect(await ended).toEqual({ status: 0, stderr: '' });
  });

  it('opens on the demo shop from npm start', async () => {
    const { child, url, ended } = start('start.ts', ['--console']);
    const address = await url();
    const page = async (query) =>
      (await fetch(new URL(query, address), bearer(address.hash.slice('#token='.length)))).text();
    expect(await page('?page=failures')).toContain('TEAPOT');
    await expect.poll(() => page('?page=reservations'), { timeout: 30_000 }).toContain('page=reservation&');
    child.kill('SIGINT');
    expect(await ended).toEqual({ status: 0, stderr: '' });
  });
});
