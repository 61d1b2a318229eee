import { randomBytes } from 'node:crypto';
import { Readable } from 'node:stream';
import { mysqlBinlog } from '@kucun/adapter-mysql';
import { createReplicator, memorySink, memoryTasks } from '@kucun/core';
import fc from 'fast-check';
import { createConnection } from 'mysql2/promise';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import {
  createDatabase,
  describeWith,
  type PrivateServer,
  startMysql,
  startProxy,
} from '../../../test/servers/index.ts';
import { covers, GtidSet } from '../src/binlog/gtid.ts';
import { mayChange } from '../src/binlog/statements.ts';
import { TableMaps } from '../src/binlog/table-maps.ts';

const soon = (check) => vi.waitFor(check, { timeout: 20_000, interval: 10 });
const ORDERS = 'CREATE TABLE orders (id INT PRIMARY KEY, state VARCHAR(20))';

let server: PrivateServer;

async function shop(...statements) {
  const database = await createDatabase(server.url);
  const connection = await createConnection(database.url);
  onTestFinished(() => connection.end().then(database.drop));
  const run = async (...more) => {
    for (const sql of more) await connection.query(sql);
  };
  await run("SET sql_mode=''", ...statements);
  async function replicate({
    tables = ['orders'],
    keepMoved,
    sink = memorySink(),
    tasks = memoryTasks(),
    ...source
  } = {}) {
    const named = (table) => `${database.name}.${table}`;
    const replicator = createReplicator({
      name: 'orders',
      tasks,
      heartbeatMs: 100,
      source: mysqlBinlog({
        connection: database.url,
        tables: tables.map((table) =>
          table.name ? { name: named(table.name), history: named(table.history) } : named(table),
        ),
        ...source,
      }),
      sink: { sink, keepMoved },
    });
    const [alerts, errors] = [[], []];
    replicator
      .on('alert', ({ message }) => alerts.push(message))
      .on('error', ({ error }) => errors.push(error.message));
    onTestFinished(() => replicator.stop());
    await replicator.start();
    await replicator.idle();
    const rows = () => replicator.idle().then(() => Object.fromEntries(sink.rows()));
    return { replicator, sink, alerts, errors, rows };
  }
  return { ...database, run, connection, replicate };
}

/** A column's type, what is inserted, and what must come out. */
const VALUES = [
  ['BIGINT UNSIGNED', '18446744073709551615', '18446744073709551615'],
  ['BIGINT', '-9007199254740993', '-9007199254740993'],
  ['BIGINT', '9007199254740991', 9007199254740991],
  ['BIGINT', '10000000000000000', '10000000000000000'],
  ['BIGINT(8) ZEROFILL', '7', 7],
  ['INT UNSIGNED', '4294967295', 4294967295],
  ['MEDIUMINT', '-8388608', -8388608],
  ['TINYINT(1)', 'TRUE', 1],
  ['DECIMAL(40,12)', '-1234567890123456789012.000000000100', '-1234567890123456789012.000000000100'],
  ['DECIMAL(6,2) ZEROFILL', '0.5', '0.50'],
  ['FLOAT', '0.1', 0.1],
  ['FLOAT', '1234567', 1234567],
  ['DOUBLE', '0.1e0+0.2e0', 0.30000000000000004],
  ['DOUBLE', '-1.7976931348623157e308', -1.7976931348623157e308],
  ['BIT(10)', "b'1000000001'", 513],
  ['BIT(64)', '18446744073709551615', '18446744073709551615'],
  ["ENUM('a,b','it''s','茶')", "'it''s'", "it's"],
  ["ENUM('a')", "'other'", ''],
  ["SET('a','b','c')", "'c,a'", 'a,c'],
  ['DATE', "'0000-00-00'", '0000-00-00'],
  ['DATETIME', "'0000-00-00 00:00:00'", '0000-00-00 00:00:00'],
  ['DATETIME(6)', "'2027-01-02 03:04:05.000001'", '2027-01-02 03:04:05.000001'],
  ['DATETIME(3)', "'2027-00-00 00:00:00'", '2027-00-00 00:00:00.000'],
  ['TIMESTAMP(6)', "'2027-01-02 08:00:00.999999+08:00'", '2027-01-02 00:00:00.999999'],
  ['TIMESTAMP', "'0000-00-00 00:00:00'", '0000-00-00 00:00:00'],
  ['TIME', "'-838:59:59'", '-838:59:59'],
  ['TIME', "'-01:00:00'", '-01:00:00'],
  ['TIME(1)', "'-00:00:00.5'", '-00:00:00.5'],
  ['TIME(3)', "'-00:01:00.999'", '-00:01:00.999'],
  ['TIME(6)', "'12:00:00.999999'", '12:00:00.999999'],
  ['YEAR', '0', 0],
  ['YEAR', '2155', 2155],
  ['VARCHAR(20) CHARACTER SET utf8mb4', "'茶🍵 \\\\ '", '茶🍵 \\ '],
  ['CHAR(5)', "'a '", 'a'],
  ['VARCHAR(5) CHARACTER SET gbk', "'库存'", '库存'],
  ['TEXT CHARACTER SET latin1', "'é€'", 'é€'],
  ['CHAR(9) CHARACTER SET latin1', "x'e58fb6818d909d9f'", 'å\x8f¶\x81\x8d\x90\x9dŸ'],
  ['TEXT CHARACTER SET gb2312', "x'a1a4a1aa'", '\u30fb\u2015'],
  ["ENUM('a') CHARACTER SET binary", "'a'", 'a'],
  ["SET('a') CHARACTER SET binary", "'a'", 'a'],
  ['TEXT COLLATE utf8mb4_bin', "'A'", 'A'],
  ['BINARY(3)', "x'ff'", '/wAA'],
  ['BLOB', "x'00ff'", 'AP8='],
  ['POINT', 'POINT(1.5,2)', { x: 1.5, y: 2 }],
  ['INT INVISIBLE', '3', 3],
  ['INT', 'NULL', null],
  [
    'JSON',
    `'{"a":[1,-70000,2.5,true,null,"🍵"],"big":12345678901234567890}'`,
    { a: [1, -70000, 2.5, true, null, '🍵'], big: '12345678901234567890' },
  ],
  [
    'JSON',
    'JSON_ARRAY(19.90, -0.05, 1234567890123456789.123, 0.1e0+0.2e0)',
    [19.9, -0.05, '1234567890123456789.123', 0.30000000000000004],
  ],
  [
    'JSON',
    "JSON_ARRAY(DATE'2027-01-02', TIMESTAMP'2027-01-02 03:04:05.6', TIME'-01:02:03', x'00ff')",
    ['2027-01-02', '2027-01-02 03:04:05.600000', '-01:02:03.000000', 'base64:type15:AP8='],
  ],
  ['JSON', "JSON_OBJECT('long', REPEAT('x', 70000), 'n', 70000)", { long: 'x'.repeat(70_000), n: 70000 }],
  ['JSON', `'"12345678901234567890"'`, '12345678901234567890'],
];

// Its own server, since some of what these tests log makes every replicator on that server copy afresh.
describeWith('private mysql', 'mysqlBinlog', () => {
  beforeAll(async () => {
    server = await startMysql();
  });
  afterAll(() => server?.stop());

  it('gives each type exactly, and the same from the first copy as from the binlog', async () => {
    const columns = VALUES.map(([type], at) => `c${at} ${type}`);
    const insert = (id) =>
      `INSERT INTO orders (id,${VALUES.map((_, at) => `c${at}`)}) VALUES (${id},${VALUES.map(([, sql]) => sql)})`;
    const { run, replicate, url } = await shop(
      `CREATE TABLE orders (id INT PRIMARY KEY, ${columns}, twice INT AS (id*2), KEY ((id+1)))`,
      insert(1),
    );
    const { rows, alerts } = await replicate({
      connection: {
        uri: `${url}?decimalNumbers=true&rowsAsArray=true&nestTables=true&compress=true`,
        timezone: '+08:00',
        dateStrings: false,
      },
    });
    // The second transaction finds its table already described.
    await run(insert(2), 'DELETE FROM orders WHERE id=2', insert(2));
    const expected = Object.fromEntries(VALUES.map(([, , value], at) => [`c${at}`, value]));
    expect(await rows()).toEqual({ 1: { id: 1, twice: 2, ...expected }, 2: { id: 2, twice: 4, ...expected } });
    expect(alerts).toEqual([]);
  });

  it('gives any JSON and any floating-point number the same from both', async () => {
    const { connection, replicate } = await shop(
      'CREATE TABLE orders (id INT PRIMARY KEY, value JSON, wide DOUBLE, narrow FLOAT)',
    );
    const streamed = await replicate();
    const values = fc.sample(fc.json({ stringUnit: 'grapheme', maxDepth: 4 }), { seed: 7, numRuns: 300 });
    const finite = { noNaN: true, noDefaultInfinity: true };
    const numbers = fc.sample(fc.tuple(fc.double(finite), fc.float(finite)), { seed: 7, numRuns: 300 });
    await connection.query('INSERT INTO orders VALUES ?', [values.map((value, id) => [id, value, ...numbers[id]])]);
    const copied = await (await replicate()).rows();
    expect(Object.keys(copied)).toHaveLength(300);
    expect(await streamed.rows()).toEqual(copied);
  });

  it('follows a changed key, a row that is deleted and inserted again, and a large transaction', async () => {
    const { run, replicate } = await shop(ORDERS, "INSERT INTO orders VALUES (1,'a'),(2,'b'),(3,'c')");
    const { rows, alerts } = await replicate();
    await run(
      'UPDATE orders SET id=id+1 ORDER BY id DESC',
      'DELETE FROM orders WHERE id=3',
      "INSERT INTO orders VALUES (3,'again')",
    );
    const expected = { 2: { id: 2, state: 'a' }, 3: { id: 3, state: 'again' }, 4: { id: 4, state: 'c' } };
    expect(await rows()).toEqual(expected);
    const numbers =
      'WITH RECURSIVE n AS (SELECT 0 i UNION ALL SELECT i+1 FROM n WHERE i<99) SELECT 10+a.i*100+b.i, NULL FROM n a, n b';
    await run('BEGIN', `INSERT INTO orders ${numbers}`, 'DELETE FROM orders WHERE id>=10', 'COMMIT');
    expect(await rows()).toEqual(expected);
    expect(alerts).toEqual([]);
  });

  it.each([
    ['a new column', "ALTER TABLE orders ADD note VARCHAR(9) DEFAULT 'none' FIRST"],
    ['a dropped column', 'ALTER TABLE orders DROP state'],
    ['a new key', 'ALTER TABLE orders DROP PRIMARY KEY, ADD PRIMARY KEY (state, id)'],
    ['TRUNCATE', 'TRUNCATE orders'],
    ['a swap of tables', 'CREATE TABLE draft LIKE orders', 'RENAME TABLE orders TO old, draft TO orders'],
    ['a partial row image', "SET binlog_row_image='MINIMAL'", 'UPDATE orders SET id=5 WHERE id=1'],
    ['a logged statement', "SET binlog_format='STATEMENT'", "UPDATE orders SET state='x'"],
    ['a compressed transaction', 'SET binlog_transaction_compression=ON', "UPDATE orders SET state=REPEAT('x',20)"],
  ])('copies afresh after %s, and says so', async (_, ...statements) => {
    const { run, replicate, url } = await shop(ORDERS, "INSERT INTO orders VALUES (1,'a'),(2,'b')");
    const { rows, alerts } = await replicate();
    await run(...statements);
    const other = await createConnection(url);
    await other.query('INSERT IGNORE INTO orders (id) VALUES (3)').finally(() => other.end());
    expect(await rows()).toEqual(await (await replicate()).rows());
    expect(alerts[0]).toMatch(/is copying all rows again, because/);
  });

  it.each([
    ['partial JSON', "SET binlog_row_value_options='PARTIAL_JSON'", "UPDATE orders SET value=JSON_SET(value,'$[0]',2)"],
    [
      'LOAD DATA as a statement',
      "SET binlog_format='STATEMENT'",
      "LOAD DATA LOCAL INFILE 'ids' INTO TABLE orders (id)",
    ],
  ])('copies afresh after a session has logged %s', async (_, setting, sql) => {
    const { run, connection, replicate } = await shop(
      'SET GLOBAL local_infile=ON',
      'CREATE TABLE orders (id INT PRIMARY KEY, value JSON)',
      "INSERT INTO orders VALUES (1,JSON_ARRAY(1,REPEAT('x',200)))",
    );
    const { rows, alerts } = await replicate();
    await run(setting);
    await connection.query({ sql, infileStreamFactory: () => Readable.from([Buffer.from('2\n')]) });
    expect(await rows()).toEqual(await (await replicate()).rows());
    expect(alerts[0]).toMatch(/is copying all rows again, because/);
  });

  it('reads a row that takes several packets, and a log with statements as notes and no checksums', async () => {
    const { run, replicate } = await shop('CREATE TABLE orders (id INT PRIMARY KEY, note LONGTEXT)');
    await run("SET GLOBAL binlog_checksum='NONE'", 'SET binlog_rows_query_log_events=ON');
    onTestFinished(() => run('SET GLOBAL binlog_checksum=DEFAULT'));
    const { rows, alerts } = await replicate({ map: ({ note }) => ({ length: note.length }) });
    await run("INSERT INTO orders VALUES (1,REPEAT('x',17000000))");
    await run('SET GLOBAL binlog_checksum=DEFAULT', "INSERT INTO orders VALUES (2,'abc')");
    expect([await rows(), alerts]).toEqual([{ 1: { length: 17_000_000 }, 2: { length: 3 } }, []]);
  });

  it("skips no change if a bundler has renamed the reader's classes, and says so", async () => {
    const { run, replicate } = await shop(ORDERS);
    const { rows, errors } = await replicate();
    const { WriteRows } = await import('../../../node_modules/@vlasky/zongji/lib/rows_event.js');
    const rename = (value) => void Object.defineProperty(WriteRows, 'name', { value });
    onTestFinished(() => rename('WriteRows'));
    rename('WriteRows2');
    await run("INSERT INTO orders VALUES (1,'a')");
    await soon(() => expect(errors.join()).toMatch(/bundler/));
    rename('WriteRows');
    expect(Object.keys(await rows())).toEqual(['1']);
  });

  it('counts an XA transaction only once it commits', async () => {
    const { run, replicate } = await shop(ORDERS);
    const { rows, alerts } = await replicate();
    const xid = `'${randomBytes(8).toString('hex')}'`;
    const write = (id) => run(`XA START ${xid}`, `INSERT INTO orders VALUES (${id},'a')`, `XA END ${xid}`);
    await write(1).then(() => run(`XA PREPARE ${xid}`));
    const whilePrepared = await rows();
    await run(`XA ROLLBACK ${xid}`);
    await write(2).then(() => run(`XA PREPARE ${xid}`, `XA COMMIT ${xid}`));
    await write(3).then(() => run(`XA COMMIT ${xid} ONE PHASE`));
    expect([whilePrepared, Object.keys(await rows()), alerts]).toEqual([{}, ['2', '3'], []]);
  });

  it('pages through and looks up keys of any kind', async () => {
    const { connection, run, replicate, name } = await shop(
      `CREATE TABLE orders (a ENUM('z','it''s','a'), b VARCHAR(9) CHARACTER SET gbk, c VARBINARY(2), d DATETIME(3),
        e BIGINT UNSIGNED, PRIMARY KEY (a,b,c,d,e))`,
      'CREATE TABLE `odd``name` (id VARCHAR(9) PRIMARY KEY)',
      "INSERT INTO `odd``name` VALUES (''),('\\\\'),('a')",
    );
    const keys = Array.from({ length: 360 }, (_, n) => [
      (n % 3) + 1,
      ['a-b', 'B', "库'", '\\'][n % 4],
      Buffer.from([255, n % 5]),
      '2027-01-02 03:04:05.600',
      String(2n ** 64n - 1n - BigInt(n)),
    ]);
    await connection.query('INSERT INTO orders VALUES ?', [keys]);
    const { replicator, rows } = await replicate({ tables: ['orders', 'odd`name'] });
    await run("UPDATE `odd``name` SET id='A' WHERE id='a'");
    const all = await rows();
    expect(Object.keys(all)).toHaveLength(363);
    expect(all).toHaveProperty([`${name}.odd\`name:A`], { id: 'A' });
    await replicator.retry({ ids: [...Object.keys(all), `${name}.orders:junk`, `${name}.odd\`name:a`] });
    expect(await rows()).toEqual(all);
  });

  it('filters and maps, and drops a row that stops matching', async () => {
    const { run, replicate } = await shop(ORDERS, "INSERT INTO orders VALUES (1,'new'),(2,'done'),(3,'new')");
    const { rows } = await replicate({ filter: (row) => row.state === 'new', map: ({ id }) => ({ order: id }) });
    await run("UPDATE orders SET state=IF(id=1,'done','new')");
    expect(await rows()).toEqual({ 2: { order: 2 }, 3: { order: 3 } });
  });

  it('tells a move to history from a delete, and copies from both tables', async () => {
    const { run, replicate } = await shop(
      ORDERS,
      'CREATE TABLE history LIKE orders',
      'CREATE TABLE kucun_moves (id INT PRIMARY KEY)',
      "INSERT INTO orders VALUES (1,'done'),(2,'done'),(3,'new')",
    );
    const [hot, full] = [await replicate(), await replicate({ keepMoved: true })];
    await run('INSERT INTO history SELECT * FROM orders WHERE id=1');
    await run('BEGIN', 'INSERT INTO kucun_moves VALUES (1)', 'DELETE FROM orders WHERE id=1', 'COMMIT');
    await run('DELETE FROM orders WHERE id=2');
    const late = await replicate({ keepMoved: true, tables: [{ name: 'orders', history: 'history' }] });
    const ids = await Promise.all([hot, full, late].map(({ rows }) => rows().then(Object.keys)));
    expect(ids).toEqual([['3'], ['1', '3'], ['1', '3']]);
  });

  it('copies again when its tables have changed, and only then', async () => {
    const tables = ['orders', 'returns', 'quotes', 'old'];
    const { name, replicate } = await shop(
      ORDERS,
      ...tables.slice(1).map((table) => `CREATE TABLE ${table} LIKE orders`),
      ...tables.map((table, id) => `INSERT INTO ${table} VALUES (${id}, 'new')`),
    );
    const kept = { sink: memorySink(), tasks: memoryTasks() };
    const restart = async (tables, keepMoved = false) => {
      const { replicator, alerts } = await replicate({ ...kept, tables, keepMoved });
      await replicator.stop();
      const ids = Array.from(kept.sink.rows().keys(), (id) => id.replace(`${name}.`, ''));
      return [ids.sort().join(), alerts.filter((alert) => alert.includes('tables')).length];
    };
    const withHistory = [{ name: 'orders', history: 'old' }, 'quotes'];
    expect(await restart(['orders'])).toEqual(['0', 0]);
    expect(await restart(['orders', 'returns'])).toEqual(['orders:0,returns:1', 1]);
    expect(await restart(['returns', 'orders'])).toEqual(['orders:0,returns:1', 0]);
    expect(await restart(['orders', 'quotes'])).toEqual(['orders:0,quotes:2', 1]);
    expect(await restart(withHistory)).toEqual(['orders:0,quotes:2', 0]);
    expect(await restart(withHistory, true)).toEqual(['orders:0,orders:3,quotes:2', 1]);
  });

  it('rewinds to a GTID set, and refuses what is none', async () => {
    const { run, replicate } = await shop(ORDERS, "INSERT INTO orders VALUES (1,'a')");
    const { replicator, sink } = await replicate();
    await replicator.pause();
    const [{ position }] = await replicator.status();
    await replicator.resume();
    await run("INSERT INTO orders VALUES (2,'b')");
    await replicator.idle();
    const written = vi.spyOn(sink, 'write');
    await replicator.rewind({ position });
    await replicator.idle();
    expect(written.mock.calls.flat(2).map(({ id }) => id)).toContain('2');
    await expect(replicator.rewind({ position: 'binlog.000001:4' })).rejects.toThrow(/must be a GTID set/);
  });

  it('connects anew when its link breaks or goes silent', async () => {
    const { run, replicate, url } = await shop(ORDERS);
    const proxy = await startProxy(url);
    onTestFinished(() => proxy.stop());
    const { rows, errors } = await replicate({ connection: proxy.url, timeoutMs: 1000 });
    proxy.cut();
    await run("INSERT INTO orders VALUES (1,'a')");
    expect(Object.keys(await rows())).toEqual(['1']);
    errors.length = 0;
    proxy.stall();
    await run("INSERT INTO orders VALUES (2,'b')");
    await soon(() => expect(errors.join()).toMatch(/1000 ms/));
    proxy.restore();
    expect(Object.keys(await rows())).toEqual(['1', '2']);
  });

  it('says at the start which grants and keys are missing', async () => {
    const user = `kucun_${randomBytes(6).toString('hex')}`;
    const { run, replicate, name } = await shop(
      ORDERS,
      'CREATE TABLE notes (text TEXT)',
      `CREATE USER ${user} IDENTIFIED BY 'sesame'`,
    );
    const { hostname: host, port } = new URL(server.url);
    const connection = { host, port: Number(port), user, password: 'sesame' };
    try {
      await expect(replicate({ connection })).rejects.toThrow(
        /GRANT REPLICATION SLAVE.*\n.*GRANT SELECT ON \w+\.orders/,
      );
      await run(
        `GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO ${user}`,
        `GRANT SELECT ON ${name}.* TO ${user}`,
      );
      await expect(replicate({ connection, tables: ['notes'] })).rejects.toThrow(/notes has no primary key/);
      await expect(replicate({ connection: { ...connection, password: 'wrong' } })).rejects.toThrow(
        /refused the login/,
      );
      const { rows, replicator } = await replicate({ connection });
      await run("INSERT INTO orders VALUES (1,'a')");
      expect(Object.keys(await rows())).toEqual(['1']);
      await replicator.stop();
    } finally {
      await run(`DROP USER ${user}`);
    }
  });
});

it.each([
  [{ tables: ['orders'] }, /such as "shop.orders"/],
  [{ tables: [] }, /tables must be/],
  [{ connection: 'postgres://me:secret@db' }, /^connection must be[^@]*$/],
  [{ connection: { query() {} } }, /not a pool/],
])('refuses bad options (%#)', (options, message) => {
  expect(() => mysqlBinlog({ connection: {}, tables: ['shop.orders'], ...options })).toThrow(message);
});

describe('a logged statement', () => {
  it.each([
    [true, 'shop', '/* note */ alter table `orders` add c int'],
    [true, 'other', 'TRUNCATE TABLE shop . Orders'],
    [true, 'shop', 'DROP TABLE `a`,`orders` /* generated by server */'],
    [true, 'shop', 'ALTER TABLE orders ADD INDEX (a), ADD b INT'],
    [true, 'shop', 'ALTER TABLE orders DROP PARTITION p1'],
    [true, 'shop', 'ALTER TABLE parts EXCHANGE PARTITION p WITH TABLE orders'],
    [true, 'shop', '/*!40000 ALTER TABLE orders ADD b INT */'],
    [true, 'other', 'DROP DATABASE IF EXISTS shop'],
    [false, 'other', 'TRUNCATE orders'],
    [false, 'shop', 'TRUNCATE other.orders'],
    [false, 'shop', 'ALTER TABLE orders ADD UNIQUE KEY k (a, b(9)), DROP INDEX j, ALGORITHM=INPLACE'],
    [false, 'shop', 'CREATE TABLE orders_history LIKE orders'],
    [false, 'shop', "ALTER TABLE items ADD FOREIGN KEY (o) REFERENCES orders (id), COMMENT 'of orders'"],
    [false, 'shop', 'ANALYZE TABLE orders'],
  ])('may change shop.orders: %s, in %s, for %s', (expected, used, sql) => {
    expect(mayChange(sql, used, { database: 'shop', table: 'orders' })).toBe(expected);
  });
});

it('keeps GTID sets as a set of transactions would be kept', () => {
  const uuid = '3e11fa47-71ca-11e1-9e33-c80aa9429562';
  const transactions = fc.array(fc.tuple(fc.constantFrom(uuid, `${uuid}:tag`), fc.integer({ min: 1, max: 6 })));
  const textOf = (list) => {
    const set = new GtidSet('');
    for (const [origin, number] of list) set.add(origin, number);
    return String(set);
  };
  const agrees = (left, right) =>
    covers(textOf(left), textOf(right)) === right.every((one) => left.some((own) => String(own) === String(one)));
  fc.assert(fc.property(transactions, transactions, agrees), { seed: 7, numRuns: 500 });
  expect(String(new GtidSet(`${uuid.toUpperCase()}:1-3:4:7:tag:2,\n${uuid}:9`))).toBe(`${uuid}:1-4:7:9,${uuid}:tag:2`);
});

it('forgets table ids in the end, since a server gives a table a new one each time that it opens it', () => {
  const maps = new TableMaps();
  const recall = (tableId) => {
    const buffer = Buffer.alloc(30);
    buffer.writeUInt8(19, 5);
    buffer.writeUInt32LE(tableId, 20);
    return maps.recall({ buffer, offset: 0, end: buffer.length }, 0);
  };
  recall(0);
  maps.remember({ tableId: 0 });
  expect(recall(0)).toEqual({ tableId: 0 });
  for (let tableId = 1; tableId < 5000; tableId++) recall(tableId);
  expect(recall(0)).toBeUndefined();
});
