import { mysqlTableArchive } from '@kucun/adapter-mysql';
import { createArchiver, memoryTasks } from '@kucun/core';
import { expect, onTestFinished, test } from 'vitest';
import { createDatabase, describeWith } from '../../../test/servers/index.ts';
import { eventually, startScript, unique, useDatabase } from './fixture.ts';

const OLD = '2020-01-01 00:00:00.123456';
const RULE = { finished: { status: ['done', '已取消'] }, timeColumn: 'at', olderThanMs: 86_400_000 };

describeWith('mysql', "archiving a host's table", () => {
  const db = useDatabase();

  async function scene(count = 0, key = 'id BIGINT UNSIGNED PRIMARY KEY') {
    const table = unique('orders');
    await db.query(
      `CREATE TABLE ${table} (${key}, status VARCHAR(20), at DATETIME(6), twice INT AS (LENGTH(status)*2))`,
    );
    const insert = (rows) => db.query(`INSERT INTO ${table} (id,status,at) VALUES ?`, [rows]);
    if (count) await insert(Array.from({ length: count }, (_, id) => [id, 'done', OLD]));
    const archive = (options = {}) => mysqlTableArchive({ pool: db.pool(), table, ...RULE, batchSize: 3, ...options });
    const run = async (options?) =>
      (await createArchiver({ tasks: memoryTasks(), pauseMs: 0, archives: [archive(options)] }).run())[0];
    const ids = async (from = table) =>
      (await db.query(`SELECT CAST(id AS CHAR) id FROM ${from} ORDER BY 1`)).map(({ id }) => id);
    return { table, history: `${table}_history`, insert, archive, run, ids };
  }

  test('moves the rows that are finished and old, exactly, to another database', async () => {
    const { table, insert, run, ids } = await scene();
    const cold = await createDatabase();
    onTestFinished(cold.drop);
    const big = ['18446744073709551614', '18446744073709551615'];
    await insert([
      [1, 'open', OLD],
      [2, 'done', new Date()],
      [3, '已取消', OLD],
      [4, 'done', null],
      [big[0], 'done', OLD],
      [big[1], 'open', OLD],
    ]);
    const history = `${cold.name}.orders`;
    expect(await run({ history })).toEqual({ name: table, moved: 2 });
    expect([await ids(), await ids(history)]).toEqual([
      ['1', big[1], '2', '4'],
      [big[0], '3'],
    ]);
    expect(await db.query(`SELECT status,twice,CAST(at AS CHAR) at FROM ${history} WHERE id=3`)).toEqual([
      { status: '已取消', twice: 18, at: OLD },
    ]);
  });

  test.each(['utf8mb4 COLLATE utf8mb4_unicode_ci', 'gbk', 'binary'])(
    'walks a key of a date and text in %s',
    async (charset) => {
      const key = `day DATE DEFAULT '2020-02-02', id VARCHAR(20) CHARACTER SET ${charset}, PRIMARY KEY (day,id)`;
      const { table, history, insert, run, ids } = await scene(0, key);
      const names = ["a'b", 'B', 'c\\', '茶', 'x\ny', '?', ':id', 'Z'];
      await insert(names.map((id) => [id, id === 'B' ? 'open' : 'done', OLD]));
      await db.query(`UPDATE ${table} SET day='2020-01-01' WHERE id IN ('Z','?')`);
      expect(await run()).toMatchObject({ moved: 7 });
      expect([await ids(), (await ids(history)).sort()]).toEqual([['B'], names.filter((id) => id !== 'B').sort()]);
    },
  );

  test('refuses a cascade that it was not told of, and moves children with their row', async () => {
    const { table, run, ids } = await scene(2);
    const lines = `${table}lines`;
    await db.query(
      `CREATE TABLE ${lines} (id INT PRIMARY KEY, of_order BIGINT UNSIGNED, FOREIGN KEY (of_order) REFERENCES ${table} (id) ON DELETE CASCADE)`,
    );
    await db.query(`INSERT INTO ${lines} VALUES (7,0),(8,0),(9,1)`);
    await db.query(`UPDATE ${table} SET status='open' WHERE id=1`);
    await expect(run()).rejects.toThrow('List it in children');
    await run({ children: [{ table: lines, column: 'of_order' }] });
    expect([await ids(), await ids(lines), await ids(`${lines}_history`)]).toEqual([['1'], ['9'], ['7', '8']]);
  });

  test.each(['CASCADE', 'SET NULL', 'RESTRICT'])(
    'refuses a child that refers to another key than the primary: %s',
    async (rule) => {
      const { table, run, ids } = await scene(2, 'id BIGINT UNSIGNED PRIMARY KEY, number INT UNIQUE');
      const lines = `${table}lines`;
      await db.query(`UPDATE ${table} SET number=id+100`);
      await db.query(
        `CREATE TABLE ${lines} (id INT PRIMARY KEY, of_order INT, FOREIGN KEY (of_order) REFERENCES ${table} (number) ON DELETE ${rule})`,
      );
      await db.query(`INSERT INTO ${lines} VALUES (7,100),(8,101)`);
      await expect(run({ children: [{ table: lines, column: 'of_order' }] })).rejects.toThrow('not its primary key');
      expect([await ids(), await ids(lines)]).toEqual([
        ['0', '1'],
        ['7', '8'],
      ]);
    },
  );

  test.each([
    ['BIGINT', 'VARCHAR(20)', ['1234567890123456701', '1234567890123456702']],
    ['VARCHAR(20)', 'BIGINT', ['01', '1']],
    ['VARCHAR(20) COLLATE utf8mb4_bin', 'VARCHAR(20) COLLATE utf8mb4_general_ci', ['a1', 'A1']],
  ])('refuses children of a key in %s whose column in %s would match an open row too', async (key, column, names) => {
    const { table, insert, run, ids } = await scene(0, `id ${key} PRIMARY KEY`);
    const lines = `${table}lines`;
    await insert(names.map((id, at) => [id, at ? 'open' : 'done', OLD]));
    await db.query(`CREATE TABLE ${lines} (id INT PRIMARY KEY, of_order ${column}, KEY (of_order))`);
    await db.query(`INSERT INTO ${lines} VALUES (7,?)`, [names[1]]);
    const outcome = await run({ children: [{ table: lines, column: 'of_order' }] }).catch(({ message }) => message);
    expect([await ids(lines), outcome]).toEqual([['7'], expect.stringContaining('does not tell apart')]);
  });

  test('stops at a column that history lacks or would cut, even one added during the run', async () => {
    const { table, history, archive, run, ids } = await scene(6);
    const batches = archive().batches()[Symbol.asyncIterator]();
    await batches.next();
    await db.query(`ALTER TABLE ${table} ADD note VARCHAR(50) DEFAULT 'keep this'`);
    await expect(batches.next()).rejects.toThrow('needs the column `note` varchar(50)');
    await db.query(`ALTER TABLE ${history} ADD note VARCHAR(4)`);
    await expect(run({ pool: db.pool({ session: "SET sql_mode=''" }) })).rejects.toThrow('needs the column `note`');
    expect(await ids()).toEqual(['3', '4', '5']);
  });

  test('leaves a row that is in use, and one whose key history already holds', async () => {
    const { table, history, insert, run, ids } = await scene(2);
    const host = await db.begin();
    await host.query(`UPDATE ${table} SET status='open' WHERE id=1`);
    expect(await run()).toMatchObject({ moved: 1 });
    await host.commit();
    await insert([
      [0, '已取消', OLD],
      [5, 'done', OLD],
    ]);
    expect(await run()).toMatchObject({ moved: 1, heldBack: expect.stringContaining('already holds') });
    expect([await ids(), await ids(history)]).toEqual([
      ['0', '1'],
      ['0', '5'],
    ]);
  });

  test('leaves a row that was reopened after it was chosen', async () => {
    const { table, run, ids } = await scene(2);
    const pool = db.pool();
    const reopening = {
      async getConnection() {
        const connection = await pool.getConnection();
        const query = connection.query.bind(connection);
        connection.query = async (statement, values) => {
          if (statement.sql?.includes('SKIP LOCKED')) await db.query(`UPDATE ${table} SET status='open' WHERE id=1`);
          return query(statement, values);
        };
        return connection;
      },
    };
    await run({ pool: reopening });
    expect(await ids()).toEqual(['1']);
  });

  test('never takes a word for the number 0, seconds for milliseconds, or a zero for a time', async () => {
    const { table, run, ids } = await scene(3);
    await db.query(`ALTER TABLE ${table} ADD stage INT DEFAULT 0, ADD stamp BIGINT`);
    await db.query(`UPDATE ${table} SET stamp=ELT(id+1,0,UNIX_TIMESTAMP(),UNIX_TIMESTAMP()-200000)`);
    await expect(run({ finished: { stage: ['done'] } })).rejects.toThrow('a number');
    await expect(run({ timeColumn: 'stamp' })).rejects.toThrow('timeUnit');
    await expect(run({ timeColumn: 'missing' })).rejects.toThrow('has no column');
    await expect(run({ table: 'missing' })).rejects.toThrow('There is no table');
    expect(await run({ finished: { status: [0] } })).toMatchObject({ moved: 0 });
    expect(await run({ timeColumn: 'stamp', timeUnit: 'milliseconds' })).toMatchObject({ moved: 0 });
    await run({ timeColumn: 'stamp', timeUnit: 'seconds' });
    expect(await ids()).toEqual(['0', '1']);
  });

  test('each row is in one table after a kill -9, and the schedule finishes the job', async () => {
    const { table, history, archive, ids } = await scene(1500);
    const { child, ended, message } = startScript('archiver', { url: db.url, table, ...RULE, batchSize: 10 });
    await message();
    child.kill('SIGKILL');
    await ended;
    const [{ hot, total }] = await db.query(
      `SELECT COUNT(*) hot, COUNT(*)+(SELECT COUNT(*) FROM ${history}) total FROM ${table}`,
    );
    expect([hot < 1500, total]).toEqual([true, 1500]);
    const archiver = createArchiver({
      tasks: memoryTasks(),
      cron: '* * * * * *',
      archives: [archive({ batchSize: 1000 })],
    });
    await archiver.start();
    await eventually(async () => expect(await ids()).toEqual([])).finally(() => archiver.stop());
    expect(await ids(history)).toHaveLength(1500);
  });
});
