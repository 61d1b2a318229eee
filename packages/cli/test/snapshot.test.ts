import { execFile } from 'node:child_process';
import { expect, onTestFinished, test } from 'vitest';
import { ROOT } from '../../../scripts/workspaces.ts';
import { createDatabase, describeWith, serverUrl } from '../../../test/servers/index.ts';
import { indexPrefix } from '../../adapter-es/test/fixture.ts';
import { fileOf } from './files.ts';

function kucun(...args: string[]): Promise<{ status: unknown; stdout: string; stderr: string }> {
  return new Promise((resolve) => {
    execFile(
      process.execPath,
      ['--import', './scripts/source.mjs', 'packages/cli/src/bin.ts', ...args],
      { cwd: ROOT },
      (error, stdout, stderr) => resolve({ status: error?.code ?? 0, stdout, stderr }),
    );
  });
}

describeWith(['mysql', 'search'], 'kucun snapshot', () => {
  test('shows its progress, takes a past instant, and refuses a time without an offset', {
    timeout: 120_000,
  }, async () => {
    const database = await createDatabase();
    onTestFinished(database.drop);
    await kucun('replay', fileOf('order,sku,qty\n1,A,2\n2,B,1\n'), '--opening', '5', '--mysql', database.url);
    const snapshot = ['snapshot', '--mysql', database.url, '--search', serverUrl('search'), '--prefix', indexPrefix()];
    const [now, past, vague] = await Promise.all([
      kucun(...snapshot, '--date', '2030-01-01'),
      kucun(...snapshot, '--at', '2020-01-31T00:00+08:00', '--json'),
      kucun(...snapshot, '--at', '2020-01-31T00:00'),
    ]);
    expect(now).toMatchObject({ status: 0, stderr: expect.stringContaining('Rows: 2 of 2') });
    expect(now.stdout).toContain('Snapshot of 2030-01-01: 2 rows (2 saleable), 7 on hand, exact');
    expect(JSON.parse(past.stdout)).toMatchObject({ state: 'done', date: '2020-01-31', rows: 0 });
    expect(vague).toMatchObject({ status: 2, stderr: expect.stringContaining('offset') });
  });
});
