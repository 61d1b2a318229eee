import { execFile } from 'node:child_process';
import { createConnection } from 'mysql2/promise';
import { expect, it, onTestFinished, vi } from 'vitest';
import { ROOT } from '../../../scripts/workspaces.ts';
import { createDatabase, describeWith, serverUrl } from '../../../test/servers/index.ts';
import { indexPrefix, searchClient } from '../../adapter-es/test/fixture.ts';

function replicate(...args: string[]) {
  const command = ['--import', './scripts/source.mjs', 'packages/cli/src/bin.ts', 'replicate', ...args];
  let stop = () => true;
  const ended = new Promise<{ status: unknown; stdout: string; stderr: string }>((resolve) => {
    const child = execFile(process.execPath, command, { cwd: ROOT }, (error, stdout, stderr) =>
      resolve({ status: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    );
    stop = () => child.kill('SIGTERM');
    onTestFinished(() => void child.kill('SIGKILL'));
  });
  return Object.assign(ended, { stop });
}

describeWith(['mysql', 'search'], 'kucun replicate', () => {
  it('copies once, runs until a signal, and is operated from another process', { timeout: 120_000 }, async () => {
    const database = await createDatabase();
    const connection = await createConnection(database.url);
    onTestFinished(() => connection.end().then(database.drop));
    const [client, index] = [searchClient(), indexPrefix()];
    await client.indices.create({ index, mappings: { properties: { n: { type: 'byte' } } } });
    await connection.query('CREATE TABLE orders (id INT PRIMARY KEY, n INT)');
    await connection.query('INSERT INTO orders VALUES (1,1),(2,1000)');
    const flags = ['--mysql', database.url, '--table', 'orders', '--search', serverUrl('search'), '--index', index];

    const first = await replicate(...flags, '--once', '--json');
    expect(first).toMatchObject({ status: 3, stderr: expect.stringContaining('parked the row "2"') });
    expect(JSON.parse(first.stdout)).toMatchObject([{ replicator: index, complete: true, parked: 1 }]);
    const [parked, rewound, unzoned] = await Promise.all([
      replicate('parked', ...flags),
      replicate('rewind', ...flags, '--time', '2020-01-01T00:00Z'),
      replicate('rewind', ...flags, '--time', '2020-01-01 00:00'),
    ]);
    expect([parked.stdout, rewound.stdout, unzoned.status]).toEqual([
      expect.stringMatching(/ 2 .*out of range/),
      expect.stringContaining('stopped, copy'),
      2,
    ]);

    const running = replicate(...flags);
    await connection.query('UPDATE orders SET n=2');
    await vi.waitFor(() => client.get({ index, id: '2' }), { timeout: 60_000 });
    expect(await replicate('retry', ...flags)).toMatchObject({ status: 0, stdout: 'No row is parked.\n' });
    running.stop();
    expect(await running).toMatchObject({ status: 0 });
  });
});
