import { createConsole } from '@kucun/console';
import { KucunError } from '@kucun/core';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { PAGES } from '../src/pages/index.ts';
import {
  consoleFor,
  ORIGIN,
  READ_ONLY_TOKEN,
  SECRET,
  SHOP_TOKEN,
  stockedLedger,
  TOKEN,
  tea,
  textOf,
  wholeShop,
} from './shop.ts';

const level = { page: 'level', ...tea };
const loss = { do: 'adjust', id: 'loss-1', quantity: '-1', reason: 'broken' };
const tokens = { authorize: undefined, token: TOKEN, readOnlyToken: READ_ONLY_TOKEN };
const quiet = () => ({ info: vi.fn(), warn: vi.fn(), error: vi.fn() });

async function signIn(site, token) {
  const response = await site.post({}, { do: 'sign-in', name: '操作员 1', token });
  return { cookie: response.headers.get('set-cookie')?.split(';')[0], origin: ORIGIN };
}

describe('starting', () => {
  it.each([
    [{}, /needs either/],
    [{ token: undefined, authorize: undefined }, /needs either/],
    [{ token: '' }, /at least 16/],
    [{ token: ' '.repeat(20) }, /at least 16/],
    [{ token: TOKEN, readOnlyToken: 'short' }, /at least 16/],
    [{ token: TOKEN, readOnlyToken: TOKEN }, /must differ/],
    [{ token: TOKEN, authorize: () => false }, /not both/],
    [{ authorize: TOKEN }, /a function/],
    [{ token: TOKEN, timeZone: 'Mars/Olympus' }, /timeZone/],
    [{ token: TOKEN, ledger: undefined }, /ledger/],
  ])('refuses %j', async (options, message) => {
    const ledger = await stockedLedger();
    expect(() => createConsole({ ledger, ...options })).toThrow(message);
    expect(() => createConsole({ ledger, ...options })).not.toThrow(TOKEN);
  });
});

describe('tokens', () => {
  it('shows nothing and changes nothing before sign-in', async () => {
    const ledger = await stockedLedger();
    const site = consoleFor({ ledger, ...tokens });
    for (const response of [
      await site.get({ page: 'stock' }),
      await site.get({ ...level, download: 'csv' }, { authorization: 'Bearer wrong' }),
      await site.post(level, loss),
      await site.post({ page: 'stock' }, { do: 'sign-in', name: 'A', token: `${TOKEN}x` }),
      await site.post({ page: 'stock' }, { do: 'sign-in', name: ' ', token: TOKEN }),
    ]) {
      const page = await response.text();
      expect([response.status, response.headers.get('set-cookie')]).toEqual([401, null]);
      expect(textOf(page)).not.toContain('TEA');
      expect(page).not.toContain(TOKEN);
    }
    expect(await ledger.level(tea)).toMatchObject({ onHand: 10 });
  });

  it('records the name given at sign-in, in any process', async () => {
    const ledger = await stockedLedger();
    const session = await signIn(consoleFor({ ledger, ...tokens }), TOKEN);
    expect(session.cookie).not.toContain(TOKEN);
    expect((await consoleFor({ ledger, ...tokens }).post(level, loss, session)).status).toBe(303);
    expect((await ledger.history(tea).next()).value).toMatchObject({ actor: '操作员 1', reason: 'broken' });
  });

  it('ends a session that is altered, twelve hours old, or of an earlier token', async () => {
    const ledger = await stockedLedger();
    const site = consoleFor({ ledger, ...tokens });
    const session = await signIn(site, TOKEN);
    expect((await site.get(level, session)).status).toBe(200);
    expect((await site.get(level, { cookie: session.cookie.replace('%201', '%202') })).status).toBe(401);
    expect((await consoleFor({ ledger, ...tokens, token: `${TOKEN}2` }).get(level, session)).status).toBe(401);
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 12 * 3_600_000 });
    onTestFinished(() => void vi.useRealTimers());
    expect((await site.get(level, session)).status).toBe(401);
  });

  it('marks the session Secure behind a proxy that ends TLS', async () => {
    const site = consoleFor({ ledger: await stockedLedger(), ...tokens });
    const headers = { origin: 'https://shop.example', 'sec-fetch-site': 'same-origin' };
    const response = await site.post({}, { do: 'sign-in', name: 'A', token: TOKEN }, headers);
    expect(response.headers.get('set-cookie')).toMatch(/HttpOnly; Secure; SameSite=Lax/);
  });

  it('takes a bearer token, with its role', async () => {
    const site = consoleFor({ ledger: await stockedLedger(), ...tokens });
    expect((await site.post(level, loss, { authorization: `Bearer ${READ_ONLY_TOKEN}` })).status).toBe(403);
    expect((await site.post(level, loss, await signIn(site, READ_ONLY_TOKEN))).status).toBe(403);
    expect((await site.post(level, loss, { authorization: `Bearer ${TOKEN}` })).status).toBe(303);
  });
});

describe('the hook', () => {
  it.each([
    [undefined, 403],
    [false, 403],
    [true, 500],
    [{ name: 'A' }, 500],
    [{ name: 'A', role: 'admin' }, 500],
    [{ name: '', role: 'operator' }, 500],
    [{ name: 'A', role: 'shop' }, 500],
    [Response.redirect(`${ORIGIN}/login`), 302],
  ])('lets nobody in on %j', async (verdict, status) => {
    const site = consoleFor({ ledger: await stockedLedger(), authorize: async () => verdict, logger: quiet() });
    const response = await site.get({ page: 'stock', lang: 'en' });
    expect(response.status).toBe(status);
    expect(await response.text()).not.toContain('TEA');
  });
});

describe('writes', () => {
  it.each([
    [{ origin: 'http://other.example' }],
    [{ origin: `${ORIGIN}:8080` }],
    [{ origin: 'null' }],
    [{ origin: ORIGIN, 'sec-fetch-site': 'cross-site' }],
    [{ 'sec-fetch-site': 'same-site' }],
    [{ authorization: 'Basic YTpi' }],
    [{}],
  ])('are refused with %j', async (headers) => {
    const ledger = await stockedLedger();
    expect((await consoleFor({ ledger }).post(level, loss, headers)).status).toBe(403);
    expect(await ledger.level(tea)).toMatchObject({ onHand: 10 });
  });

  it('need a POST of at most 1 MB, and an action of that page', async () => {
    const ledger = await stockedLedger();
    const site = consoleFor({ ledger });
    await site.get({ ...level, ...loss });
    expect((await site.handler(new Request(ORIGIN, { method: 'PUT' }))).status).toBe(405);
    expect((await site.post(level, { ...loss, filler: 'x'.repeat(2 ** 20) })).status).toBe(413);
    expect((await site.post(level, { ...loss, do: 'constructor' })).status).toBe(400);
    expect((await site.get({ page: 'constructor' })).status).toBe(404);
    expect(await ledger.level(tea)).toMatchObject({ onHand: 10 });
  });
});

describe('roles', () => {
  it('lets a viewer see every page, with no form that posts, and refuses each action', async () => {
    const { parts, addresses } = await wholeShop();
    const site = consoleFor(parts, { name: 'V', role: 'viewer' });
    expect(new Set([...addresses.map(({ page }) => page)])).toEqual(new Set(Object.keys(PAGES)));
    for (const address of addresses) {
      const response = await site.get(address);
      expect(response.status, address.page).toBe(200);
      expect(await response.text()).not.toContain('name="do"');
      for (const action of Object.keys(PAGES[address.page].actions ?? {})) {
        expect((await site.post(address, { ...loss, do: action })).status, action).toBe(403);
      }
    }
  });

  it('keeps a shop to its own reminder page', async () => {
    const { parts, addresses, state } = await wholeShop();
    state.waiting = async () =>
      ['a', 'b'].map((shop, index) => ({ shop, count: 41 + index, oldestAt: 1, newestAt: 1 }));
    const site = consoleFor(parts, { name: 'Till', role: 'shop', shop: 'a' });
    for (const address of addresses)
      expect((await site.get(address)).status).toBe(address.page === 'reminders' ? 200 : 404);
    for (const address of [{}, { page: 'reminders', shop: 'b' }])
      expect(textOf(await site.page(address))).toContain('41 orders to confirm');
  });
});

describe('secrets', () => {
  it('are on no page', async () => {
    const { parts, addresses } = await wholeShop();
    const site = consoleFor({ ...parts, ...tokens });
    const session = await signIn(site, TOKEN);
    const pages = (await Promise.all(addresses.map((address) => site.page(address, session)))).join();
    expect(pages).toContain('mysql://root:***@db');
    for (const secret of [SECRET, SHOP_TOKEN, TOKEN, READ_ONLY_TOKEN]) expect(pages).not.toContain(secret);
  });

  it('stay out of error pages and the log', async () => {
    const [ledger, logger] = [await stockedLedger(), quiet()];
    const site = consoleFor({ ledger, logger });
    const read = vi.spyOn(ledger, 'level');
    read.mockRejectedValueOnce(new Error('Access denied for user stock_rw'));
    expect(await site.page(level)).not.toContain('stock_rw');
    read.mockRejectedValueOnce(
      new KucunError('UNAVAILABLE', `redis://:${SECRET}@cache and /x?access_token=${SECRET} are down`),
    );
    expect(await site.page(level)).toContain('redis://:***@cache and /x?access_token=*** are down');
    expect(JSON.stringify(logger.error.mock.calls)).toMatch(/stock_rw.*\*\*\*/);
    expect(JSON.stringify(logger.error.mock.calls)).not.toContain(SECRET);
  });
});
