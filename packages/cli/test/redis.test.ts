import { execFile } from 'node:child_process';
import { Redis } from 'ioredis';
import { expect, it, onTestFinished } from 'vitest';
import { ROOT } from '../../../scripts/workspaces.ts';
import { createDatabase, describeWith, startRedis } from '../../../test/servers/index.ts';

function replay(...args: string[]): Promise<{ status: unknown; stdout: string; stderr: string }> {
  const command = ['--import', './scripts/source.mjs', 'packages/cli/src/bin.ts', 'replay'];
  const file = ['packages/cli/sample/orders.csv', '--opening', '100', '--json'];
  return new Promise((resolve) => {
    execFile(process.execPath, [...command, ...file, ...args], { cwd: ROOT }, (error, stdout, stderr) =>
      resolve({ status: error?.code ?? 0, stdout, stderr }),
    );
  });
}

describeWith(['mysql', 'private redis'], 'kucun replay --redis', () => {
  async function servers(config = '') {
    const [database, redis] = await Promise.all([createDatabase(), startRedis({ config })]);
    onTestFinished(() => Promise.all([database.drop(), redis.stop()]).then(() => {}));
    return { mysql: database.url, redis };
  }

  it.each([
    ['record', '*:levels'],
    ['redis', '*:stream'],
  ])(
    "gives memory's report when acknowledged by %s, and again on a rerun",
    { timeout: 120_000 },
    async (mode, keys) => {
      const { mysql, redis } = await servers();
      const args = ['--mysql', mysql, '--redis', redis.url, '--acknowledge', mode];
      const { stdout } = await replay();
      expect(JSON.parse(stdout)).toMatchObject({ balanced: true });
      for (let run = 0; run < 2; run++) expect(await replay(...args)).toMatchObject({ status: 0, stdout });
      const client = new Redis(redis.url);
      onTestFinished(() => client.disconnect());
      expect(await client.keys(keys)).not.toEqual([]);
    },
  );

  it('names what is wrong, and never shows the password', { timeout: 120_000 }, async () => {
    const { mysql, redis } = await servers('requirepass another');
    const url = `redis://:s3cret@${redis.host}:${redis.port}`;
    for (const [args, status, message] of [
      [['--redis', url], 2, '--mysql'],
      [['--mysql', mysql, '--acknowledge', 'redis'], 2, '--redis'],
      [['--mysql', mysql, '--redis', `${url}/stock`], 2, 'redis://HOST'],
      [['--mysql', mysql, '--redis', url], 1, 'WRONGPASS'],
    ]) {
      const result = await replay(...args);
      expect(result).toMatchObject({ status, stdout: '', stderr: expect.stringContaining(message) });
      expect(result.stderr).not.toContain('s3cret');
    }
  });
});
