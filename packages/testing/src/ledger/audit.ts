import assert from 'node:assert/strict';
import { collect, eventually } from '../waiting.ts';
import { accepts } from './answers.ts';
import type { Cases, Shop } from './shop.ts';

export const auditCases: Cases = {
  async 'sound books verify, and a rebuild leaves them as they are'(shop: Shop): Promise<void> {
    const { ledger, location } = shop;
    await shop.stock({ A: 10, B: 2.5 });
    await accepts(shop.reserve('order', { A: 4, B: 1 }));
    await accepts(ledger.commit(shop.part('order', 'parcel', { A: 1 })));
    await ledger.deduct({ ...shop.command('till', { C: 2 }), force: true });
    await shop.entries(4);
    const { ok, differences, levels, entries, holds } = await ledger.verify();
    assert.deepEqual({ ok, differences }, { ok: true, differences: [] });
    assert.ok(levels >= 3 && entries >= 4 && holds >= 1, `it compared only ${[levels, entries, holds]}`);
    const before = await collect(ledger.scan({ location }));
    await ledger.rebuild();
    assert.deepEqual(await collect(ledger.scan({ location })), before);
  },

  async 'under load, verify raises no false alarm and rebuild undoes no sale'(shop: Shop): Promise<void> {
    await shop.stock({ A: 1e6 });
    let sold = 0;
    let open = true;
    const sell = async (till: number): Promise<void> => {
      for (let n = 0; open && n < 200; n++, sold++) {
        await accepts(shop.reserve(`${till}-${n}`, { A: 1 }));
        await accepts(shop.ledger.commit(shop.order(`${till}-${n}`)));
      }
    };
    const audit = async (): Promise<void> => {
      try {
        const auditor = shop.openLedger();
        assert.deepEqual((await auditor.verify()).differences, []);
        await auditor.rebuild();
      } finally {
        open = false;
      }
    };
    await Promise.all([sell(1), sell(2), sell(3), audit()]);
    await eventually(() => shop.expectLevel('A', 1e6 - sold, 0));
  },
};
