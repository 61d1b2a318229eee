import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { createConnection } from 'mysql2/promise';
import { describe, expect, it, onTestFinished } from 'vitest';
import { ROOT } from '../../../scripts/workspaces.ts';
import { createDatabase, describeWith, startProxy } from '../../../test/servers/index.ts';
import { fileOf } from './files.ts';

const SAMPLE = join(ROOT, 'packages/cli/sample/orders.csv');
// December 2010 of the UCI Online Retail data set (Chen, Sain and Guo, 2012), which is not part of this repository.
const RETAIL = join(ROOT, '../shared/data/online-retail-2010-12.csv');
const RETAIL_RESULT = { accepted: 607, refused: 1022, returns: 396, unitsLeft: 259_861, balanced: true };

function replay(...args: string[]): Promise<{ status: unknown; stdout: string; stderr: string }> {
  const command = ['--import', './scripts/source.mjs', 'packages/cli/src/bin.ts', 'replay', ...args];
  return new Promise((resolve) => {
    execFile(process.execPath, command, { cwd: ROOT, maxBuffer: 2 ** 26 }, (error, stdout, stderr) =>
      resolve({ status: error?.code ?? 0, stdout, stderr }),
    );
  });
}

async function report(...args: string[]) {
  const { status, stdout, stderr } = await replay(...args, '--json');
  expect(status, stderr).toBe(0);
  return JSON.parse(stdout);
}

async function newDatabase() {
  const database = await createDatabase();
  onTestFinished(database.drop);
  return database.url;
}

describe('kucun replay', { timeout: 120_000 }, () => {
  it('prints the report on stdout and progress on stderr, and keeps control characters off the terminal', async () => {
    const { status, stdout, stderr } = await replay(fileOf('order,sku,qty\n1,\x1b[2J,2\n2,B,4\n'), '--opening', '3');
    expect(status).toBe(0);
    expect(stderr).toContain('Orders: 2 of 2');
    expect(stdout).toContain('\\x1b[2J at main: 2');
    expect(stdout).toContain('2 at main: wanted 4 of B, had 3');
  });

  it.each([
    ['a mistyped flag', ['--mysq=mysql://root:s3cret@127.0.0.1/shop']],
    ['a URL without a database', ['--mysql', 'mysql://root:s3cret@127.0.0.1']],
    ['a URL that does not parse', ['--mysql', 'mysql://root:s3cret/#@127.0.0.1/shop']],
    ['a URL in the wrong place', ['--opening', 'mysql://root:s3cret@127.0.0.1/shop']],
  ])('exits with 2 and shows no password for %s', async (_, args) => {
    const { status, stdout, stderr } = await replay(SAMPLE, ...args);
    expect({ status, stdout }).toEqual({ status: 2, stdout: '' });
    expect(stderr).toContain('mysql://');
    expect(stderr).not.toContain('s3cret');
  });

  it.runIf(existsSync(RETAIL))('gives the reference result on real orders', async () => {
    expect(await report(RETAIL, '--opening', '100')).toMatchObject(RETAIL_RESULT);
  });
});

describeWith('mysql', 'kucun replay --mysql', () => {
  const timeout = 120_000;

  it("gives memory's report after a run that lost its connection, and on a rerun", { timeout }, async () => {
    const url = await newDatabase();
    const proxy = await startProxy(url);
    onTestFinished(() => proxy.stop());
    void proxy.dropRequest('SO-1001').then(() => proxy.down());
    expect(await replay(SAMPLE, '--opening', '100', '--mysql', proxy.url)).toMatchObject({ status: 1, stdout: '' });

    const inMemory = await report(SAMPLE);
    expect(inMemory.refused).toBeGreaterThan(0);
    expect(await report(SAMPLE, '--opening', '100', '--mysql', url)).toEqual(inMemory);
    expect(await report(SAMPLE, '--mysql', url)).toEqual({ ...inMemory, opening: 0 });
  });

  it.runIf(existsSync(RETAIL))('gives the reference result on real orders, twice', { timeout }, async () => {
    const args = [RETAIL, '--opening', '100', '--mysql', await newDatabase()];
    const first = await report(...args);
    expect(first).toMatchObject(RETAIL_RESULT);
    expect(await report(...args)).toEqual(first);
  });

  it('creates not even a table if a row is bad', { timeout }, async () => {
    const url = await newDatabase();
    const { status, stderr } = await replay(fileOf('order,sku,qty\n1,A,1\n2,A,x\n'), '--opening', '5', '--mysql', url);
    expect(status).toBe(2);
    expect(stderr).toContain('Line 3, column 3 (qty)');
    const connection = await createConnection(url);
    onTestFinished(() => connection.end());
    expect((await connection.query('SHOW TABLES'))[0]).toEqual([]);
  });

  it('says that a login was denied, without the password', { timeout }, async () => {
    const url = Object.assign(new URL(await newDatabase()), { password: 'not-the-s3cret' });
    const { status, stdout, stderr } = await replay(SAMPLE, '--mysql', url.href);
    expect({ status, stdout }).toEqual({ status: 1, stdout: '' });
    expect(stderr).toContain('Access denied');
    expect(stderr).not.toContain('s3cret');
  });
});
