import {
  createLedger,
  createReplicator,
  KucunError,
  ledgerLevels,
  memorySink,
  memoryStore,
  memoryTasks,
  routedStore,
} from '@kucun/core';
import { expect, onTestFinished, test, vi } from 'vitest';

test('while one routed database is down or silent, the levels of the others reach the index, also after a restart', async () => {
  const [east, west] = [memoryStore(), memoryStore()];
  let outage: (() => Promise<never>) | undefined;
  for (const method of ['read', 'head']) {
    const real = west.journal[method].bind(west.journal);
    west.journal[method] = (...given) => outage?.() ?? real(...given);
  }
  const ledger = createLedger({ store: routedStore({ stores: { east, west }, locate: (location) => location }) });
  const [sink, faults] = [memorySink(), []];
  const source = ledgerLevels({ ledger });
  const replicator = createReplicator({ name: 'levels', tasks: memoryTasks(), source, sink, heartbeatMs: 10 });
  replicator.on('error', ({ error }) => faults.push(error.message));
  onTestFinished(() => replicator.stop());
  let id = 0;
  const receive = (location) => ledger.receive({ id: `${id++}`, location, lines: [{ sku: 'TEA', quantity: 1 }] });
  const shows = (east, west) =>
    vi.waitFor(
      () =>
        expect(Object.fromEntries(Array.from(sink.rows().values(), (row) => [row.location, row.onHand]))).toEqual({
          east,
          west,
        }),
      20_000,
    );
  await Promise.all([receive('east'), receive('west'), replicator.start()]);
  await replicator.idle();

  const down = new KucunError('UNAVAILABLE', 'down');
  const unanswered = [];
  outage = () => new Promise((_, reject) => unanswered.push(reject));
  await vi.waitFor(() => expect(unanswered).toHaveLength(2), 20_000);
  await Promise.all([receive('west'), receive('east')]);
  await shows(2, 1);

  outage = () => Promise.reject(down);
  for (const reject of unanswered) reject(down);
  await replicator.stop();
  await Promise.all([replicator.recopy(), replicator.start(), receive('east')]);
  await shows(3, 1);
  await vi.waitFor(() => expect(faults).toContain('down'), 20_000);

  outage = undefined;
  await replicator.idle();
  await shows(3, 2);
});
