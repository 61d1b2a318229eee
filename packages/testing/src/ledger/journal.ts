import assert from 'node:assert/strict';
import type { JournalEntry } from '@kucun/core';
import { eventually } from '../waiting.ts';
import { accepts, tally } from './answers.ts';
import type { Cases, Shop } from './shop.ts';

async function receiveAtOnce(shop: Shop, label: string, count: number): Promise<void> {
  const receipts = Array.from({ length: count }, (_, n) => shop.command(`${label}-${n}`, { A: 1 }));
  assert.deepEqual(await tally(receipts.map((receipt) => shop.ledger.receive(receipt))), { ok: count });
}

export const journalCases: Cases = {
  async 'an entry tells who did what, and the level after it'(shop: Shop): Promise<void> {
    const context = {
      actor: "o'neil",
      channel: '美团',
      meta: { note: 'a "b" \\ \u0000 🍵', nested: { list: [1.5, null] } },
    };
    await shop.stock({ A: 10 });
    await accepts(shop.ledger.adjust({ ...shop.command('loss', { A: -1.5 }), reason: 'broken', ...context }));
    const { at, position: _position, cursor: _cursor, ...entry } = (await shop.entries(2))[1] as JournalEntry;
    const { location } = shop;
    const level = await shop.ledger.level({ location, sku: 'A' });
    const item = { sku: 'A', grade: 'standard', type: 'standard', status: 'saleable' };
    const changes = [{ ...item, delta: { onHand: -1.5, reserved: 0, incoming: 0 }, level }];
    const id = shop.name('loss');
    assert.deepEqual(entry, { kind: 'adjust', id, owner: 'default', location, reason: 'broken', ...context, changes });
    assert.ok(at > Date.UTC(2020, 0), `${at} is not a time in milliseconds`);
  },

  async 'every step of a hold is journalled with its reservation and actor'(shop: Shop): Promise<void> {
    const { ledger } = shop;
    const by = { actor: 'till-3' };
    await shop.stock({ A: 10 });
    await accepts(shop.reserve('order', { A: 2 }, by));
    await accepts(ledger.amend({ ...shop.part('order', 'edit', { A: 3 }), ...by }));
    await accepts(ledger.extend({ ...shop.order('order'), ttlMs: null, ...by }));
    await accepts(ledger.release({ ...shop.part('order', 'cancel', { A: 1 }), ...by }));
    await accepts(ledger.commit({ ...shop.order('order'), ...by }));
    await accepts(ledger.refund({ ...shop.part('order', 'rma', { A: 1 }), ...by }));
    assert.deepEqual(
      (await shop.entries(7)).slice(1).map(({ kind, reservation, actor }) => [kind, reservation, actor]),
      ['reserve', 'amend', 'extend', 'release', 'commit', 'refund'].map((kind) => [kind, shop.name('order'), by.actor]),
    );
  },

  async 'pages of any size give each entry once, and any cursor goes on behind its entry'(shop: Shop): Promise<void> {
    await receiveAtOnce(shop, 'first', 9);
    await receiveAtOnce(shop, 'second', 8);
    const all = await shop.entries(17);
    const ids = (entries: JournalEntry[]): string[] => entries.map((entry) => entry.id);
    for (const limit of [1, 4, 17]) {
      const paged: JournalEntry[] = [];
      let page = await shop.ledger.journal.read({ after: shop.start, limit });
      for (; page.entries.length > 0; page = await shop.ledger.journal.read({ after: page.cursor, limit })) {
        assert.ok(page.entries.length <= limit, `a page of ${limit} has ${page.entries.length} entries`);
        paged.push(...page.entries.filter((entry) => shop.owns(entry)));
      }
      assert.deepEqual(ids(paged), ids(all));
    }
    for (const n of [0, 4, 16]) assert.deepEqual(ids(await shop.journal(all[n]?.cursor)), ids(all.slice(n + 1)));
  },

  async 'positions rise in the order that a level changed'(shop: Shop): Promise<void> {
    await Promise.all([receiveAtOnce(shop, 'first', 15), receiveAtOnce(shop, 'second', 15)]);
    const entries = await shop.entries(30);
    entries.forEach((entry, n) => {
      assert.equal(entry.changes[0]?.level.onHand, n + 1);
      assert.ok(entry.position > (entries[n - 1]?.position ?? 0));
    });
  },

  async 'the head is behind all that was read, and a read with no cursor starts at 1'(shop: Shop): Promise<void> {
    await shop.stock({ A: 1 });
    await shop.entries(1);
    assert.deepEqual(await shop.journal(await shop.ledger.journal.head()), []);
    assert.equal((await shop.ledger.journal.read({ limit: 1 })).entries[0]?.position, 1);
    await assert.rejects(shop.ledger.journal.read({ after: 'not a cursor' }), { code: 'INVALID_INPUT' });
  },

  async "a follower gets old entries, then another ledger's new ones, until it is aborted"(shop: Shop): Promise<void> {
    await shop.stock({ A: 1 });
    const stop = new AbortController();
    const seen: unknown[] = [];
    const following = (async (): Promise<void> => {
      for await (const entry of shop.openLedger().journal.follow({ after: shop.start, signal: stop.signal })) {
        if (shop.owns(entry)) seen.push(entry.changes[0]?.level.onHand);
      }
    })();
    try {
      await eventually(() => assert.deepEqual(seen, [1]));
      await receiveAtOnce(shop, 'new', 3);
      await eventually(() => assert.deepEqual(seen, [1, 2, 3, 4]));
    } finally {
      stop.abort();
      await following;
    }
  },

  async 'a named reader keeps its cursor until it is removed'(shop: Shop): Promise<void> {
    await receiveAtOnce(shop, 'po', 3);
    const [first, second, third] = (await shop.entries(3)) as [JournalEntry, JournalEntry, JournalEntry];
    const reader = shop.ledger.journal.reader(shop.name('sync'));
    const unset = await reader.cursor();
    await reader.save(first.cursor);
    await reader.save(second.cursor);
    const saved = await shop.openLedger().journal.reader(shop.name('sync')).cursor();
    assert.deepEqual(
      (await shop.journal(saved)).map((entry) => entry.id),
      [third.id],
    );
    assert.equal(await shop.ledger.journal.reader(shop.name('SYNC')).cursor(), unset);
    await reader.remove();
    assert.equal(await reader.cursor(), unset);
  },
};
