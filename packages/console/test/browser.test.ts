import { readFileSync } from 'node:fs';
import { createConsole } from '@kucun/console';
import { type Browser, chromium } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { findOnPath } from '../../../test/servers/system.ts';
import { listen, queryOf, stockedLedger, TOKEN, tea, wholeShop } from './shop.ts';

const executablePath =
  process.env.KUCUN_TEST_CHROMIUM || ['chromium', 'chromium-browser', 'google-chrome'].map(findOnPath).find(Boolean);
const missing = 'The browser tests need chromium on the PATH, or its path in KUCUN_TEST_CHROMIUM.';
const isSkipped = !executablePath && !process.env.CI;
if (isSkipped) console.warn(`Skipped. ${missing}`);

const operator = { authorize: () => ({ name: 'Operator 1', role: 'operator' }), logger: { info() {}, error() {} } };
const patiently = { timeout: 20_000 };

describe.skipIf(isSkipped)('in Chromium', { timeout: 60_000 }, () => {
  let browser: Browser;
  beforeAll(async () => {
    if (!executablePath) throw new Error(missing);
    browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
  });
  afterAll(() => browser?.close());

  async function open(options, contextOptions = {}) {
    const url = `${await listen(createConsole(options).node)}/admin/stock`;
    const context = await browser.newContext(contextOptions);
    onTestFinished(() => context.close());
    const page = await context.newPage();
    const faults = [];
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('console', (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()));
    onTestFinished(() => expect(faults).toEqual([]));
    return { page, url };
  }

  async function tabTo(page, target) {
    await target.waitFor();
    for (let presses = 0; !(await target.evaluate((element) => element === document.activeElement)); presses++) {
      expect(presses).toBeLessThan(40);
      await page.keyboard.press('Tab');
    }
  }

  it('signs in, finds a level, adjusts it and downloads its history, by keyboard alone', async () => {
    const ledger = await stockedLedger();
    const { page, url } = await open({ ledger, token: TOKEN });
    const { keyboard } = page;
    const enter = () => Promise.all([page.waitForEvent('load'), keyboard.press('Enter')]);
    await page.goto(`${url}#token=${TOKEN}`);
    expect(page.url()).toBe(url);
    await page.locator('[name=name]:focus').waitFor();
    await keyboard.type('Night shift');
    await enter();
    await tabTo(page, page.getByRole('link', { name: 'Stock', exact: true }));
    await enter();
    await keyboard.press('/');
    await keyboard.type('TE');
    await enter();
    await tabTo(page, page.getByRole('link', { name: 'TEA' }));
    await enter();
    await tabTo(page, page.getByLabel('Add or take'));
    await keyboard.type('-2');
    await keyboard.press('Tab');
    await keyboard.type('water damage');
    await enter();
    expect(await page.getByRole('status').innerText()).toBe('The adjustment is recorded.');
    await page.getByRole('heading', { name: 'Why is this 5?' }).waitFor();
    await tabTo(page, page.getByRole('link', { name: 'Download CSV' }));
    const [download] = await Promise.all([page.waitForEvent('download'), keyboard.press('Enter')]);
    expect(readFileSync(await download.path(), 'utf8')).toContain('water damage,Night shift');
    await page.getByRole('button', { name: 'Sign out' }).click();
    await page.getByRole('heading', { name: 'Sign in' }).waitFor();
  });

  it("shows users' text as text on every page, in Chinese on a phone, with each field labelled", async () => {
    const text = `"'></textarea><img src=x>&amp;`;
    const { parts, addresses } = await wholeShop(text);
    const { page, url } = await open(
      { ...parts, ...operator },
      { locale: 'zh-CN', viewport: { width: 390, height: 800 } },
    );
    let showing = 0;
    for (const address of addresses) {
      await page.goto(url + queryOf(address));
      const found = await page.evaluate(() => ({
        images: document.images.length,
        unlabelled: [...document.querySelectorAll('input:not([type=hidden]), select, textarea')].filter(
          (field) => !field.labels.length && !field.ariaLabel,
        ).length,
        isTooWide: document.documentElement.scrollWidth > innerWidth,
        squeezed: [...document.querySelectorAll('td > .cause')].filter((one) => one.parentElement.offsetWidth < 150)
          .length,
        layout: getComputedStyle(document.body).display,
        language: document.documentElement.lang,
        text: document.querySelector('main').textContent,
      }));
      expect(found, address.page).toMatchObject({
        images: 0,
        unlabelled: 0,
        isTooWide: false,
        squeezed: 0,
        layout: 'grid',
        language: 'zh-CN',
      });
      if (found.text.includes(text)) showing++;
    }
    expect(showing).toBeGreaterThan(12);
  });

  it('retries all the failures that are ticked, and asks before it dismisses', async () => {
    const { parts, sync, simulator } = await wholeShop();
    const { page, url } = await open({ ...parts, ...operator });
    await page.goto(`${url}?page=failures`);
    await page.getByLabel('Choose all').check();
    await page.getByRole('button', { name: 'Dismiss chosen' }).click();
    simulator.heal();
    await page.getByRole('button', { name: 'Retry chosen' }).click();
    await page.getByText('3 queued again').waitFor();
    await expect.poll(() => sync.failures.count(), patiently).toBe(0);
    expect(simulator.stock('poi-7', 'SALT')).toBe(5);
  });

  it("refuses a form on another origin's page, though the browser sends the session", async () => {
    const ledger = await stockedLedger();
    const { page, url } = await open({ ledger, token: TOKEN });
    await page.goto(`${url}#token=${TOKEN}`);
    await page.getByLabel('Your name').fill('A');
    await page.getByRole('button', { name: 'Sign in' }).click();
    await page.getByRole('heading', { name: 'Overview' }).waitFor();
    const fields = Object.entries({ do: 'adjust', id: 'x', quantity: 5, reason: 'x' }).map(
      ([name, value]) => `<input name=${name} value=${value}>`,
    );
    const form = `<form method=post action="${url}${queryOf({ page: 'level', ...tea })}">${fields}<button>Send</button></form>`;
    await page.goto(await listen((_, response) => response.setHeader('content-type', 'text/html').end(form)));
    await page.getByRole('button').click();
    await page.getByText('own pages').waitFor();
    expect(await ledger.level(tea)).toMatchObject({ onHand: 10 });
  });

  it('goes on with a search that ran out of time', async () => {
    const ledger = await stockedLedger();
    for (const [location, sku] of [
      ['a', 'SALT'],
      ['b', 'TEA'],
      ['c', 'SALT'],
      ['z', 'SALT'],
    ]) {
      await ledger.receive({ id: 'po', location, lines: [{ sku, quantity: 1 }] });
    }
    const scan = ledger.store.scanLevels.bind(ledger.store);
    vi.spyOn(ledger.store, 'scanLevels').mockImplementation(
      (range) => new Promise((resolve) => setTimeout(resolve, 85, scan(range))),
    );
    const { page, url } = await open({ ledger, ...operator });
    await page.goto(`${url}?page=stock&sku=TEA`);
    await page.locator('[data-search-on]').waitFor({ state: 'detached' });
    expect(await page.locator('tbody td:nth-child(2)').allInnerTexts()).toEqual(['b', 'sh-01']);
  });

  it('chimes until the order is confirmed, and sounds when it cannot tell', async () => {
    const { parts, state } = await wholeShop();
    const { page, url } = await open({ ...parts, ...operator, refreshMs: 100 });
    await page.addInitScript(() => {
      const { start } = OscillatorNode.prototype;
      const now = Date.now;
      Object.assign(window, { notes: [], aheadMs: 0 });
      Date.now = () => now() + window.aheadMs;
      OscillatorNode.prototype.start = function (at) {
        window.notes.push(this.frequency.value);
        start.call(this, at);
      };
    });
    const later = () =>
      page.evaluate(() => Object.assign(window, { notes: [], aheadMs: window.aheadMs + 5000 }) && undefined);
    const heard = (note) => expect.poll(() => page.evaluate(() => window.notes), patiently).toContain(note);
    await page.goto(`${url}?page=reminders&shop=sh-01`);
    await page.getByRole('heading').click();
    const oldestAt = Date.now();
    state.waiting = async () => [{ shop: 'sh-01', count: 1, oldestAt, newestAt: oldestAt }];
    await heard(988);
    expect(await page.title()).toMatch(/^\(1\) sh-01/);
    await later();
    await heard(988);

    state.waiting = async () => [];
    await page.locator('[data-waiting="0"]').waitFor();
    await later();
    for (const _ of [1, 2]) await page.waitForEvent('requestfinished');
    expect(await page.evaluate(() => window.notes)).toEqual([]);

    state.waiting = () => Promise.reject(new Error('The index is down'));
    await page.getByText('lost touch').waitFor();
    await heard(330);
    state.waiting = async () => [];
    await page.getByText('lost touch').waitFor({ state: 'hidden' });
  });
});
