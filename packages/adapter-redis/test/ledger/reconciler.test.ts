import { createReconciler } from '@kucun/core';
import { describe, expect, test } from 'vitest';
import { describeWith } from '../../../../test/servers/index.ts';
import { crowd, eventually, holdNext, location, MODES, openWorld, order, times } from './fixture.ts';

describeWith(['mysql', 'redis'], 'the reconciler on Redis', () => {
  /** Sets levels in the hash that holds A. */
  async function tamper(world, texts) {
    for (const key of [...(await world.keys(':levels')), ...(await world.keys(':state'))]) {
      if (!(await world.redis.hexists(key, `|${location}|A`))) continue;
      await world.redis.hset(
        key,
        Object.entries(texts).flatMap(([sku, text]) => [`|${location}|${sku}`, text]),
      );
    }
  }

  describe.each(MODES)('acknowledged by %s', (mode) => {
    async function warmShop(stock) {
      const world = await openWorld({ stock });
      const shop = await world.open(mode);
      await shop.store.warm({ location });
      return { world, ...shop, reconciler: createReconciler({ ledger: shop.ledger }) };
    }

    test('a dry run finds every kind of wrong level, and a real one repairs them', async () => {
      const { world, reconciler, level } = await warmShop({ A: 1, WRONG: 2, AHEAD: 3, BEHIND: 4, BROKEN: 5 });
      const [WRONG, AHEAD, BEHIND] = ['1,9000,0,0,0,0,1', '7,3000,0,0,0,0,1', '0,4000,0,0,0,0,1'];
      await tamper(world, { WRONG, AHEAD, BEHIND, BROKEN: '99,x', STRAY: WRONG });
      const dry = await reconciler.run({ dryRun: true });
      expect(dry).toMatchObject({ ok: false, checked: 5, drifted: 5, repaired: 0 });
      expect(dry.drift.map(({ subject }) => subject.sku).sort()).toEqual([
        'AHEAD',
        'BEHIND',
        'BROKEN',
        'STRAY',
        'WRONG',
      ]);
      expect(dry.drift.find(({ subject }) => subject.sku === 'WRONG')).toMatchObject({
        copy: 'cache',
        expected: { onHand: 2 },
        actual: { onHand: 9 },
        repaired: false,
      });
      expect(await level('WRONG')).toEqual([9, 0]);
      expect(await reconciler.run()).toMatchObject({ drifted: 5, repaired: 5 });
      expect([await level('WRONG'), await level('STRAY')]).toEqual([
        [2, 0],
        [0, 0],
      ]);
      expect(await reconciler.run()).toMatchObject({ ok: true, drift: [] });
    });

    test('a record that was tampered with is reported and left as it is', async () => {
      const { world, reconciler, ledger, level } = await warmShop({ A: 10 });
      await world.query('UPDATE kucun_levels SET on_hand=7000');
      const alerts = [];
      const { drift } = await reconciler.on('alert', ({ kind }) => alerts.push(kind)).run();
      expect(drift[0]).toMatchObject({
        copy: 'record',
        subject: { sku: 'A' },
        expected: 10,
        actual: 7,
        repaired: false,
      });
      expect([alerts[0], await world.direct.level()]).toEqual(['record', [7, 0]]);
      await ledger.rebuild();
      expect(await level()).toEqual([10, 0]);
      expect(await reconciler.run()).toMatchObject({ ok: true });
    });

    test('under full load it raises no false alarm, and no repair undoes a sale', async () => {
      const { world, reconciler, ledger, level, heard } = await warmShop({ A: 1_000_000, IDLE: 1 });
      const sale = crowd([ledger, (await world.open(mode)).ledger]);
      let receipts = 0;
      const receiving = (async () => {
        while (sale.going)
          await world.direct.ledger.receive(order(`po-${receipts++}`, { A: 1, [`S${receipts % 7}`]: 1 }));
      })();
      for (let round = 0; round < 10; round++) {
        await sale.sells(20);
        if (round % 2) await tamper(world, { IDLE: '1,5000,0,0,0,0,1' });
        const { drift, copies } = await reconciler.run();
        expect(drift.map(({ subject }) => subject.sku)).toEqual(round % 2 ? ['IDLE'] : []);
        expect(copies.flatMap(({ error }) => error ?? [])).toEqual([]);
      }
      await Promise.all([sale.stop(), receiving]);
      await eventually(async () => expect(await level()).toEqual([1_000_000 + receipts, sale.won.length]));
      await world.recorded(1_000_000 + receipts, sale.won.length);
      expect([sale.errors, heard.errors]).toEqual([[], []]);
    }, 60_000);
  });

  test('a sale made during a repair of the cache stands', async () => {
    const world = await openWorld({ stock: { A: 10 } });
    const { ledger, level, record } = await world.open('record');
    await level();
    await tamper(world, { A: '1,5000,0,0,0,0,1' });
    let reads = 0;
    // Two reads compare; the third is the repair's.
    const repair = holdNext(record, 'levels', 'after', () => ++reads === 3);
    const running = createReconciler({ ledger }).run();
    await repair.reached;
    await ledger.reserve(order('first', { A: 1 }));
    repair.go();
    expect(await running).toMatchObject({ repaired: 1 });
    expect(await level()).toEqual([10, 1]);
  });

  test('receipts that are on their way to Redis are no drift, however many there are', async () => {
    const stock = Object.fromEntries(times(120, (n) => [`S${n}`, 1]));
    const world = await openWorld({ stock });
    const { ledger, store, record } = await world.open('redis');
    await store.warm({ location });
    await holdNext(record.handovers, 'staleKeys').reached;
    for (const sku in stock) await world.direct.ledger.receive(order(sku, { [sku]: 1 }));
    expect(await createReconciler({ ledger }).run()).toMatchObject({ ok: true, copies: [{}, { checked: 120 }] });
  });
});
