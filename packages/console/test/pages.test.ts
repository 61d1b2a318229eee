import { createReconciler, KucunError } from '@kucun/core';
import fc from 'fast-check';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { Zone } from '../src/wording.ts';
import { consoleFor, stockedLedger, tea, textOf, valuesOf, wholeShop } from './shop.ts';

const level = { page: 'level', ...tea };
const logger = { info() {}, warn() {}, error() {} };
const nextOf = (page) => /rel="next" href="([^"]*)"/.exec(page)?.[1].replaceAll('&amp;', '&');

describe('the frame', () => {
  it('shows only the parts that are composed', async () => {
    const site = consoleFor({ ledger: await stockedLedger(), replicators: [] });
    const menu = /<nav.*<\/nav>/s.exec(await site.page({}))[0];
    expect([...menu.matchAll(/page=(\w+)/g)].map(([, page]) => page)).toEqual([
      'overview',
      'stock',
      'reservations',
      'transfers',
      'movements',
    ]);
    expect((await site.get({ page: 'failures' })).status).toBe(404);
  });

  it("speaks the browser's language until one is chosen", async () => {
    const site = consoleFor({ ledger: await stockedLedger() });
    const chinese = { 'accept-language': 'zh-CN,zh;q=0.9,en;q=0.8' };
    expect(await site.page(level, chinese)).toContain('为什么是 7？');
    expect(await site.page(level, { 'accept-language': 'de,en;q=0.9,zh;q=0.8' })).toContain('Why is this 7?');
    const cookie = (await site.get({ lang: 'en' }, chinese)).headers.get('set-cookie').split(';')[0];
    expect(await site.page(level, { ...chinese, cookie })).toContain('Why is this 7?');
  });

  it('reads back each time that it writes', () => {
    const zones = fc
      .constantFrom('UTC', 'Asia/Shanghai', 'America/New_York', 'Australia/Lord_Howe')
      .map((name) => new Zone(name));
    const readsBack = (zone, second) =>
      zone.time(zone.read(zone.time(second * 1000).replace(' ', 'T'))) === zone.time(second * 1000);
    fc.assert(fc.property(zones, fc.integer({ min: 1.7e9, max: 2e9 }), readsBack), { seed: 8 });
    expect(new Zone('Asia/Shanghai').read('2027-01-02T08:00')).toBe(Date.UTC(2027, 0, 2));
    expect(['2027-02-30T00:00', 'soon', ''].map((text) => new Zone('UTC').read(text))).toEqual([NaN, NaN, NaN]);
  });
});

describe('the overview', () => {
  it('is calm for a sound ledger, and charts its throughput', async () => {
    const ledger = await stockedLedger();
    const site = consoleFor({ ledger });
    vi.useFakeTimers({ toFake: ['Date'] });
    onTestFinished(() => void vi.useRealTimers());
    for (const round of [0, 1, 2]) {
      vi.setSystemTime(Date.now() + 5000);
      for (let index = 0; index < 10; index++)
        await ledger.receive({ id: `${round}-${index}`, ...tea, lines: [{ sku: 'TEA', quantity: 1 }] });
      await site.get({});
    }
    expect(textOf(await site.page({}))).toMatch(/Nothing needs attention.*Ledger entries a second 2 /);
  });

  it('names each problem, the urgent first, and still answers while a part is down', async () => {
    const { parts, state } = await wholeShop();
    state.waiting = () => Promise.reject(new Error('The index is down'));
    const page = await consoleFor(parts).page({});
    expect(textOf(page)).toMatch(
      /does not answer reminders The index is down.*not delivered meituan 3.*token needs.*rejected.*overdue 1/,
    );
    expect(page).toContain('?page=failures&amp;platform=meituan');
  });
});

describe('a level', () => {
  it('explains its number', async () => {
    const text = textOf(await consoleFor({ ledger: await stockedLedger() }).page(level));
    expect(text).toContain('Available 7 On hand 10 Reserved 3');
    expect(text).toContain('Holds Reservation Quantity order-1 3');
    expect(text).toMatch(/Why is this 7\?.* Held order-1 \+3 7 .* Received po-1 \+10 10/);
  });

  it('owns up to holds and entries beyond those shown, and gives them when asked', async () => {
    const ledger = await stockedLedger();
    for (let index = 0; index < 150; index++)
      await ledger.receive({ id: `more-${index}`, ...tea, lines: [{ sku: 'TEA', quantity: 1 }] });
    const site = consoleFor({ ledger });
    expect(textOf(await site.page(level))).toMatch(/3 more in older holds.*The download has them all/);
    await expect.poll(async () => textOf(await site.page({ ...level, holds: 'all' }))).toContain('order-1 3');
    expect((await site.page({ ...level, download: 'csv' })).trim().split('\r\n')).toHaveLength(153);
  });

  it('applies a form once, however often it is sent', async () => {
    const ledger = await stockedLedger();
    const site = consoleFor({ ledger });
    const [adjustId, countId] = valuesOf(await site.page(level), 'id');
    for (const fields of [
      { do: 'count', id: countId, version: '2', quantity: '9' },
      { do: 'adjust', id: adjustId, quantity: '-1.5' },
    ]) {
      for (const _ of [1, 2]) expect((await site.post(level, { ...fields, reason: 'shelf' })).status).toBe(303);
    }
    expect(await ledger.level(tea)).toMatchObject({ onHand: 7.5, version: 4 });
  });

  it('keeps the id of a form whose outcome is unknown', async () => {
    const ledger = await stockedLedger();
    const adjust = ledger.adjust.bind(ledger);
    vi.spyOn(ledger, 'adjust').mockImplementationOnce(async (command) => {
      await adjust(command);
      throw new KucunError('OUTCOME_UNKNOWN', 'The connection broke.');
    });
    const response = await consoleFor({ ledger, logger }).post(level, {
      do: 'adjust',
      id: 'once',
      quantity: '-1',
      reason: 'broken',
    });
    const page = await response.text();
    expect([response.status, valuesOf(page, 'id')[0], valuesOf(page, 'quantity')[0]]).toEqual([503, 'once', '-1']);
  });

  it.each([
    [{ do: 'count', version: '1', quantity: '4' }, 409, 'has moved since'],
    [{ do: 'count', version: '2', quantity: '' }, 400, 'Fill in every field'],
    [{ do: 'count', quantity: '4' }, 400, 'Fill in every field'],
    [{ do: 'count', version: '2', quantity: '0x10' }, 400, 'in digits'],
    [{ do: 'adjust', quantity: '1,000' }, 400, 'in digits'],
    [{ do: 'adjust', quantity: '0.0001' }, 400, 'decimals'],
    [{ do: 'adjust', quantity: '-11' }, 409, 'below zero'],
    [{ do: 'adjust', quantity: '1', reason: ' ' }, 400, 'Fill in every field'],
  ])('turns down %j', async (fields, status, message) => {
    const ledger = await stockedLedger();
    const response = await consoleFor({ ledger }).post(level, { id: 'form-1', reason: 'shelf', ...fields });
    expect([response.status, textOf(await response.text())]).toEqual([status, expect.stringContaining(message)]);
    expect(await ledger.level(tea)).toMatchObject({ onHand: 10, version: 2 });
  });

  it("leads from a kit to its parts, and corrects only a kit's ready-made stock", async () => {
    const ledger = await stockedLedger();
    const site = consoleFor({ ledger });
    const box = { ...level, sku: 'BOX' };
    await ledger.kits.define({ sku: 'BOX', parts: [{ sku: 'TEA', quantity: 2 }] });
    const page = await site.page(box);
    expect(valuesOf(page, 'do')).toEqual([]);
    expect(page).toContain('sku=TEA');
    expect(page).not.toContain('older holds');
    await ledger.receive({ id: 'made', ...tea, lines: [{ sku: 'BOX', quantity: 1 }] });
    expect(valuesOf(await site.page(box), 'do')).toEqual(['adjust', 'count']);
  });

  it("changes the owner's and grade's own level", async () => {
    const ledger = await stockedLedger();
    const other = { ...tea, owner: 'acme', grade: 'B', status: 'damaged' };
    await consoleFor({ ledger }).post(
      { page: 'level', ...other },
      { do: 'adjust', id: 'a', quantity: '2', reason: 'found' },
    );
    expect((await ledger.levels([other, tea])).map(({ onHand }) => onHand)).toEqual([2, 10]);
  });
});

describe('the ledger', () => {
  it('releases a hold, and bars no id that it does not know', async () => {
    const ledger = await stockedLedger();
    const release = (id) =>
      consoleFor({ ledger }).post({ page: 'reservation', id, location: 'sh-01' }, { do: 'release', reason: 'stuck' });
    expect([(await release('order-1')).status, (await release('order-2')).status]).toEqual([303, 404]);
    expect((await ledger.history(tea).next()).value).toMatchObject({ kind: 'release', actor: 'Operator 1' });
    expect(await ledger.reserve({ id: 'order-2', ...tea, lines: [{ sku: 'TEA', quantity: 10 }] })).toMatchObject({
      ok: true,
    });
  });

  it('adds up a period, and answers at once while that takes long', async () => {
    const ledger = await stockedLedger();
    await ledger.commit({ reservation: 'order-1' });
    const movements = ledger.movements.bind(ledger);
    let finish: () => void;
    const slow = vi.spyOn(ledger, 'movements').mockImplementationOnce(async (query) => {
      await new Promise((resolve) => (finish = resolve));
      return movements(query);
    });
    const [site, period] = [consoleFor({ ledger }), { page: 'movements', from: '2020-01-01T00:00' }];
    for (const _ of [1, 2]) expect(await (await site.get(period)).text()).toContain('Working on it');
    finish();
    expect(textOf(await site.page(period))).toContain('Sold Received On hand at closing sh-01 0 -3 +10 7');
    expect(await site.page({ ...period, download: 'csv' })).toContain('default,sh-01,,,,,closing,,7,0,0');
    expect(slow).toHaveBeenCalledTimes(1);
  });

  it('runs at most three long reports, which keep no change waiting', async () => {
    const ledger = await stockedLedger();
    vi.spyOn(ledger, 'movements').mockReturnValue(new Promise(() => {}));
    const site = consoleFor({ ledger, reconciler: createReconciler({ ledger }) });
    const responses = await Promise.all(
      [1, 2, 3, 4].map((day) => site.get({ page: 'movements', from: `2020-01-0${day}T00:00` })),
    );
    expect(responses.map(({ status }) => status).sort()).toEqual([200, 200, 200, 429]);
    expect((await site.post({ page: 'reconciliation' }, { do: 'compare' })).status).toBe(303);
  });
});

describe('sync', () => {
  it('retries the failures that are chosen, then all that match', async () => {
    const { parts, sync, simulator } = await wholeShop();
    const site = consoleFor(parts);
    const page = await site.page({ page: 'failures', itemId: 'RICE' });
    simulator.heal();
    expect((await site.post({ page: 'failures' }, { do: 'dismiss' })).status).toBe(400);
    await site.post({ page: 'failures' }, { do: 'retry', chosen: valuesOf(page, 'chosen')[0] });
    await expect.poll(() => sync.failures.count(), { timeout: 20_000 }).toBe(2);
    await site.post({ page: 'failures', itemId: 'SALT' }, { do: 'retry-all' });
    await expect.poll(() => sync.failures.count(), { timeout: 20_000 }).toBe(1);
    expect(['RICE', 'SALT', 'ODD'].map((item) => simulator.stock('poi-7', item))).toEqual([5, 5, undefined]);
    expect(textOf(await site.page({ page: 'accounts' }))).toContain('Ends within a week poi-9');
  });

  it('pages through every failure once', async () => {
    const { parts, sync, simulator } = await wholeShop();
    const items = Array.from({ length: 110 }, (_, index) => ({ itemId: `I${index}`, quantity: 1 }));
    for (const { itemId } of items) simulator.reject(itemId);
    await sync.setStock({ platform: 'meituan', shop: 'poi-7', items });
    const [site, seen] = [consoleFor(parts), []];
    for (let query = '?page=failures'; query; ) {
      const page = await site.page(query);
      seen.push(...valuesOf(page, 'chosen'));
      query = nextOf(page);
    }
    expect([seen.length, new Set(seen).size]).toEqual([113, 113]);
  });
});

describe('snapshots', () => {
  it('gives no empty download for an owner whose snapshot is missing', async () => {
    const { parts, snapshotJob } = await wholeShop();
    await snapshotJob.run({ date: '2027-01-03', owner: 'acme' });
    const statusOf = async (date, owner) =>
      (await consoleFor(parts).get({ page: 'snapshot', date, owner, download: 'csv' })).status;
    expect(await statusOf('2027-01-03', 'default')).toBe(404);
    expect([await statusOf('2027-01-03', 'acme'), await statusOf('2027-01-02', 'acme')]).toEqual([200, 200]);
  });

  it('compares and downloads, and exported text is no formula', async () => {
    const site = consoleFor((await wholeShop('=1+1')).parts);
    expect(textOf(await site.page({ page: 'comparison', from: '2027-01-01', to: '2027-01-02' }))).toContain(
      'RICE sh-01 – 5 +5',
    );
    const response = await site.get({ page: 'snapshot', date: '2027-01-02', download: 'csv' });
    expect(response.headers.get('content-disposition')).toBe('attachment; filename="snapshot-2027-01-02.csv"');
    expect((await response.text()).split('\r\n')[1]).toBe(
      "2027-01-02,,default,sh-01,'=1+1,standard,standard,saleable,5,2,3,0",
    );
    expect((await site.get({ page: 'snapshot', date: '2026-01-01', download: 'csv' })).status).toBe(404);
    expect((await site.get({ page: 'comparison', from: '2026-01-01', to: '2027-01-02', download: 'csv' })).status).toBe(
      400,
    );
  });

  it("reruns a date as of its own instant, never as today's stock", async () => {
    const { parts, snapshotJob, ledger } = await wholeShop();
    const site = consoleFor(parts);
    const { version, onHand } = await snapshotJob.task({ date: '2027-01-02' });
    const [instant] = valuesOf(await site.page({ page: 'snapshots' }), 'instant');
    await ledger.receive({ id: 'later', ...tea, lines: [{ sku: 'TEA', quantity: 100 }] });
    await site.post({ page: 'snapshots' }, { do: 'rerun', date: '2027-01-02', owner: '', instant });
    await expect
      .poll(() => snapshotJob.task({ date: '2027-01-02' }), { timeout: 20_000 })
      .toMatchObject({ state: 'done', version: version + 1, onHand });
    expect((await site.post({ page: 'snapshots' }, { do: 'take', date: '2020-01-01' })).status).toBe(400);
  });

  it('saves settings, and keeps them if the new ones are bad', async () => {
    const { parts, snapshotJob } = await wholeShop();
    const save = (cron) =>
      consoleFor(parts).post(
        { page: 'snapshot-settings' },
        { do: 'save', cron, timeZone: 'Asia/Shanghai', retentionDays: '30', locations: 'a\r\nb, c\r\n' },
      );
    expect([(await save('5 0 * * *')).status, (await save('daily at noon')).status]).toEqual([303, 400]);
    expect(await snapshotJob.settings.get()).toMatchObject({
      cron: '5 0 * * *',
      retentionDays: 30,
      locations: ['a', 'b, c'],
    });
  });
});

describe('copies', () => {
  it('runs the reconciler', async () => {
    const { parts, reconciler } = await wholeShop();
    await consoleFor(parts).post({ page: 'reconciliation' }, { do: 'compare' });
    await expect.poll(async () => (await reconciler.reports()).map(({ dryRun }) => dryRun)).toEqual([true, false]);
  });

  it('retries a parked row, pauses, resumes and rewinds', async () => {
    const { parts, replicator, sink, state } = await wholeShop();
    const site = consoleFor(parts);
    const order = async (fields) =>
      (await site.post({ page: 'replicators' }, { replicator: 'orders', sink: 'default', ...fields })).status;
    expect(await site.page({ page: 'replicators' })).toContain('Bad row ODD');
    state.isStrict = false;
    await order({ do: 'retry', chosen: 'ODD' });
    await expect.poll(() => [...sink.rows().keys()], { timeout: 20_000 }).toEqual(['ODD']);
    await order({ do: 'pause' });
    expect(await order({ do: 'rewind' })).toBe(400);
    expect(await order({ do: 'rewind', time: '2020-01-01T00:00' })).toBe(303);
    await expect
      .poll(async () => textOf(await site.page({ page: 'replicators' })))
      .toMatch(/Paused (Rewinding|Copying)/);
    await order({ do: 'resume' });
    await replicator.idle();
    expect(await replicator.status()).toMatchObject([{ paused: false, parked: 0, work: [] }]);
  });
});
