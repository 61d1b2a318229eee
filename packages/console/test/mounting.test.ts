import { getRequestListener } from '@hono/node-server';
import { createConsole } from '@kucun/console';
import express from 'express';
import Fastify from 'fastify';
import { Hono } from 'hono';
import { describe, expect, it, vi } from 'vitest';
import { listen, queryOf, stockedLedger, TOKEN, tea, valuesOf, wholeShop } from './shop.ts';

const PATH = '/admin/库存';
const { Request: OwnRequest, Response: OwnResponse } = globalThis;

const hosts = {
  'node:http': async (handler) => handler.node,
  Express: async (handler) => express().use(encodeURI(PATH), handler.node),
  'Express with body parsers': async (handler) =>
    express()
      .use(express.json(), express.urlencoded({ extended: true }))
      .use(encodeURI(PATH), handler.node),
  async Fastify(handler) {
    const app = Fastify();
    const onRequest = async (request, reply) => handler.node(request.raw, reply.hijack().raw);
    await app.all(PATH, { onRequest }, () => {}).ready();
    return app.routing;
  },
  Hono: async (handler) =>
    getRequestListener(new Hono().all(PATH, (context) => handler(context.req.raw, context)).fetch, {
      overrideGlobalObjects: false,
    }),
};

describe.each(Object.entries(hosts))('mounted in %s', (_, mount) => {
  it('signs in, changes, chooses several rows and downloads', async () => {
    const { parts, ledger, sync } = await wholeShop();
    const origin = await listen(await mount(createConsole({ ...parts, token: TOKEN })));
    const headers = { origin };
    const url = (params) => origin + PATH + queryOf(params);
    const post = (params, fields, own = headers) =>
      fetch(url(params), { method: 'POST', headers: own, body: new URLSearchParams(fields), redirect: 'manual' });
    const level = { page: 'level', ...tea };

    expect((await fetch(url(level))).status).toBe(401);
    const signedIn = await post(level, { do: 'sign-in', name: '操作员', token: TOKEN });
    expect(new URL(signedIn.headers.get('location'), url(level)).href).toBe(encodeURI(url(level)));
    headers.cookie = signedIn.headers.get('set-cookie').split(';')[0];

    const loss = { do: 'adjust', id: 'a', quantity: '-1', reason: '破损 & 1+1' };
    expect((await post(level, loss, { ...headers, origin: 'http://other.example' })).status).toBe(403);
    expect((await post(level, loss)).status).toBe(303);
    expect((await ledger.history(tea).next()).value).toMatchObject({ actor: '操作员', reason: '破损 & 1+1' });

    const ids = valuesOf(await (await fetch(url({ page: 'failures' }), { headers })).text(), 'chosen');
    await post({ page: 'failures' }, [['do', 'dismiss'], ...ids.slice(0, 2).map((id) => ['chosen', id])]);
    expect(await sync.failures.count()).toBe(1);
    expect(await (await fetch(url({ ...level, download: 'csv' }), { headers })).text()).toContain('破损 & 1+1');
    expect([globalThis.Request, globalThis.Response]).toEqual([OwnRequest, OwnResponse]);
  });
});

it("gives the hook the host's own request", async () => {
  const handler = createConsole({ ledger: await stockedLedger(), authorize: (_, { user }) => user });
  const signedIn = (request, _, next) => {
    request.user = { name: 'From the session', role: 'viewer' };
    next();
  };
  const origin = await listen(express().use('/stock', signedIn, handler.node));
  for (const path of ['/stock', '/stock/'])
    expect(await (await fetch(origin + path)).text()).toContain('From the session');
});

it('breaks a download that fails on the way, and logs why', async () => {
  const ledger = await stockedLedger();
  const { value: entry } = await ledger.history(tea).next();
  vi.spyOn(ledger, 'history').mockImplementation(async function* () {
    for (let count = 0; count < 2500; count++) yield entry;
    throw new Error('MySQL went away');
  });
  const logger = { error: vi.fn() };
  const origin = await listen(createConsole({ ledger, logger, authorize: () => ({ name: 'A', role: 'viewer' }) }).node);
  await expect(
    fetch(origin + queryOf({ page: 'level', ...tea, download: 'csv' })).then((response) => response.text()),
  ).rejects.toThrow();
  expect(logger.error).toHaveBeenCalledWith(expect.stringContaining('MySQL went away'));
});
