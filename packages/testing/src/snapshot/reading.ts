import assert from 'node:assert/strict';
import { collect } from '../waiting.ts';
import { type Cases, DATE, NEXT_DATE } from './scene.ts';

const date = DATE;

export const readingCases: Cases = {
  async 'a row has every field, and the snapshot records its cut'(scene) {
    const { job, ledger, clock } = scene;
    await job.settings.set({ owner: 'acme', seller: 'Acme Ltd' });
    await scene.receive({ TEA: 2.5 }, { owner: 'acme' });
    await scene.receive({ TEA: 1 }, { owner: 'acme', status: 'damaged' });
    await ledger.reserve({ id: 'o', owner: 'acme', location: 'main', lines: [{ sku: 'TEA', quantity: 0.1 }] });
    const task = await job.run({ date });
    const counts = { saleable: 1, other: 1 };
    assert.deepEqual(
      [task.state, task.rows, task.onHand, task.expected, task.read, task.written],
      ['done', 2, 3.5, counts, counts, counts],
    );
    const key = {
      owner: 'acme',
      location: 'main',
      sku: 'TEA',
      grade: 'standard',
      type: 'standard',
      status: 'saleable',
    };
    assert.deepEqual(await collect(job.rows({ date, saleable: true })), [
      {
        ...key,
        seller: 'Acme Ltd',
        onHand: 2.5,
        reserved: 0.1,
        available: 2.4,
        incoming: 0,
        updatedAt: clock.now(),
        date,
      },
    ]);
    assert.deepEqual(await scene.stock({ saleable: false, seller: 'Acme Ltd' }), ['acme/TEA=1']);
    const [snapshot] = await job.list();
    assert.deepEqual(
      [snapshot?.source, snapshot?.exact, snapshot?.cut],
      ['ledger', true, [{ database: null, position: 3, cursor: await ledger.journal.head() }]],
    );
  },

  async 'keys that look alike, or are very long, are distinct rows'(scene) {
    const long = '茶'.repeat(254);
    const skus = [
      'b-c',
      'c',
      'a|b',
      'a%7Cb',
      'A1',
      'a1',
      'A1 ',
      '01',
      '1',
      '__proto__',
      '"\\\n',
      '🍵',
      'Ａ',
      `${long}a`,
      `${long}b`,
    ];
    for (const location of ['a', 'a-b']) {
      await scene.ledger.receive({
        id: 'in',
        location,
        lines: skus.map((sku, index) => ({ sku, quantity: index + 1 })),
      });
    }
    assert.equal((await scene.job.run({ date })).rows, 2 * skus.length);
    const inByteOrder = skus.toSorted((left, right) => Buffer.compare(Buffer.from(left), Buffer.from(right)));
    assert.deepEqual(
      await scene.stock({ location: 'a' }),
      inByteOrder.map((sku) => `${sku}=${skus.indexOf(sku) + 1}`),
    );
    assert.deepEqual(await scene.stock({ sku: skus }), await scene.stock({}));
    assert.deepEqual(await scene.stock({ sku: `${long}b` }), [`${long}b=15`, `${long}b=15`]);
  },

  async 'more than 10,000 rows and groups can all be read, from the run that the reading began with'(scene) {
    const skus = Array.from({ length: 5100 }, (_, index) => `S${String(index).padStart(4, '0')}`);
    for (const location of ['a', 'b'])
      await scene.receive(Object.fromEntries(skus.map((sku) => [sku, 1])), { location });
    await scene.job.run({ date, owner: 'default' });
    const totals = await scene.job.totals({ date, by: ['sku', 'seller'] });
    assert.deepEqual(
      totals.map(({ sku, onHand }) => `${sku}=${onHand}`),
      skus.map((sku) => `${sku}=2`),
    );
    const reading = scene.job.rows({ date });
    await reading.next();
    await scene.job.settings.set({ owner: 'default', locations: ['elsewhere'] });
    assert.equal((await scene.job.run({ date, owner: 'default' })).rows, 0);
    assert.deepEqual(
      (await collect(reading)).map(({ sku }) => sku),
      skus.flatMap((sku) => [sku, sku]).slice(1),
    );
  },

  async 'pages follow each other, and refuse to go on in another run'(scene) {
    const { job } = scene;
    await scene.receive({ A: 1, B: 1, C: 1, D: 1 });
    await job.run({ date });
    const first = await job.page({ date, limit: 2 });
    const second = await job.page({ date, limit: 2, after: first.next });
    assert.deepEqual(
      [[...first.rows, ...second.rows].map(({ sku }) => sku), second.next],
      [['A', 'B', 'C', 'D'], undefined],
    );
    await job.run({ date });
    await assert.rejects(job.page({ date, after: first.next }), /replaced/);
    assert.deepEqual(await job.page({ date: NEXT_DATE }), { rows: [], next: undefined });
  },

  async 'totals by group, one SKU across days, and the differences between days and from a list'(scene) {
    const { job } = scene;
    await scene.receive({ TEA: 0.1, RICE: 5, '🍵': 1 });
    await scene.receive({ TEA: 0.2 }, { location: 'north' });
    await job.run({ date });
    await scene.receive({ TEA: 0.2, Ａ: 4 });
    await job.run({ date: NEXT_DATE });
    const sums = (rows: number, onHand: number): object => ({
      rows,
      onHand,
      reserved: 0,
      available: onHand,
      incoming: 0,
    });
    assert.deepEqual(await job.totals({ date, by: 'location' }), [
      { location: 'main', ...sums(3, 6.1) },
      { location: 'north', ...sums(1, 0.2) },
    ]);
    assert.deepEqual([await job.totals({ date }), await job.totals({ date, sku: 'NONE' })], [[sums(4, 6.3)], []]);
    assert.deepEqual(await job.history({ sku: 'TEA' }), [
      { date, ...sums(2, 0.3) },
      { date: NEXT_DATE, ...sums(2, 0.5) },
    ]);
    assert.deepEqual(await job.history({ sku: 'TEA', location: 'main', from: NEXT_DATE }), [
      { date: NEXT_DATE, ...sums(1, 0.3) },
    ]);

    const changes = await collect(job.diff({ from: date, to: NEXT_DATE }));
    assert.deepEqual(
      changes.map(({ sku, before, change }) => [sku, before?.onHand, change.onHand]),
      [
        ['TEA', 0.1, 0.2],
        ['Ａ', undefined, 4],
      ],
    );
    const list = [
      { sku: 'TEA', quantity: 0.1 },
      { sku: 'RICE', quantity: 2 },
      { sku: 'RICE', quantity: 2 },
      { sku: 'NEW', quantity: 3 },
      { sku: 'NIL', quantity: 0 },
    ];
    const differences = await collect(job.compare({ date, location: 'main', list }));
    assert.deepEqual(
      differences.map(({ sku, snapshot, listed, difference }) => [sku, snapshot, listed, difference]),
      [
        ['RICE', 5, 4, 1],
        ['🍵', 1, null, 1],
        ['NEW', null, 3, -3],
      ],
    );
    await assert.rejects(collect(job.diff({ from: date, to: '2030-01-09' })), /no snapshot of 2030-01-09/);
  },

  async 'an owner that one of two days does not cover is not taken for empty shelves'(scene) {
    const { job } = scene;
    for (const owner of ['acme', 'bolt']) await scene.receive({ TEA: 2 }, { owner });
    await job.run({ date });
    await job.run({ date: NEXT_DATE, owner: 'acme' });
    const missing = new RegExp(`no snapshot of ${NEXT_DATE} for "bolt"`);
    await assert.rejects(job.diff({ from: date, to: NEXT_DATE }).next(), missing);
    await assert.rejects(job.diff({ from: NEXT_DATE, to: date }).next(), missing);
    assert.deepEqual(await collect(job.diff({ from: date, to: NEXT_DATE, owner: 'acme' })), []);
    await job.run({ date: NEXT_DATE, owner: 'bolt' });
    assert.deepEqual(await collect(job.diff({ from: date, to: NEXT_DATE })), []);
  },
};
