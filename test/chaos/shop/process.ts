// One of the processes under test: it sells, keeps the copies, and answers the conductor's requests.
import { readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Fault, Replicator } from '@kucun/core';
import pRetry from 'p-retry';
import { BOOKS, type Book } from '../checker/evidence.ts';
import { Caller, CallLog } from './caller.ts';
import { Parts } from './parts.ts';
import { HOT_SKUS, LOCATIONS, type Posting } from './plan.ts';
import { Traffic } from './traffic.ts';

const posting = JSON.parse(process.argv[2] as string) as Posting;
const log = new CallLog(posting.directory, `process-${posting.number}`);
const parts = new Parts(posting);
const callerOf = (book: Book): Caller => new Caller(book, parts.ledgers[book], parts.pools[book], log);
const callers = { default: callerOf('default'), flash: callerOf('flash') };
let readsFromRedis = false;
let probes = 0;

function note(where: string): (fault: Fault) => void {
  return ({ during, error }) => void log.write(['error', Date.now(), `${where}: ${during}`, String(error)]);
}

for (const book of BOOKS) {
  parts.ledgers[book]
    .on('error', note(book))
    .on('store:lost', ({ missing }) => void log.write(['lost', Date.now(), book, missing]))
    .on('store:reads', ({ from }) => {
      readsFromRedis = from === 'redis';
    });
}
for (const worker of parts.workers as Replicator[]) {
  worker.on('error', note('worker')).on('alert', ({ message }) => note('worker')({ during: 'alert', error: message }));
}

const traffic = new Traffic(posting, callers);
// A host whose start fails is started again.
const starting = parts.workers.map((worker) => pRetry(() => worker.start(), { retries: Infinity, maxTimeout: 1000 }));

const requests = {
  commands: async (): Promise<Record<Book, number>> => traffic.commands,

  /** Resolves once a new sale of a hot SKU has been answered. */
  async sell(book: Book): Promise<void> {
    const sale = { kind: 'deduct', id: `probe-${posting.number}-${++probes}`, location: LOCATIONS[book][0] as string };
    if (!(await callers[book].send({ ...sale, lines: [{ sku: HOT_SKUS[0] as string, quantity: 1 }] })))
      return requests.sell(book);
  },

  async readFromRedis(): Promise<void> {
    while (!readsFromRedis) await sleep(20);
  },

  snapshot: async (date: string): Promise<string> => (await parts.snapshots.run({ date })).state,

  async footprint(): Promise<{ heapBytes: number; handles: number }> {
    global.gc?.();
    const { heapUsed, external } = process.memoryUsage();
    return { heapBytes: heapUsed + external, handles: readdirSync('/dev/fd').length };
  },

  stopSelling: (): Promise<void> => traffic.stop(),

  /** The process must then end by itself. */
  async close(): Promise<void> {
    await Promise.all(starting);
    await parts.close();
    process.off('disconnect', orphaned);
    process.channel?.unref();
  },
};

export type Requests = typeof requests;

function orphaned(): never {
  process.exit(1);
}

process.on('disconnect', orphaned);
process.on('message', ([id, name, argument]: [number, keyof Requests, never]) => {
  requests[name](argument).then(
    (result) => process.send?.([id, result]),
    (error: unknown) => process.send?.([id, undefined, String(error)]),
  );
});
process.send?.([0]);
