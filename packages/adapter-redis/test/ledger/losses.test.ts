import { expect, test } from 'vitest';
import { describeWith } from '../../../../test/servers/index.ts';
import { eventually, holdNext, location, OK, openWorld, order, outcome } from './fixture.ts';

const namesOf = ({ lost }) => lost.flatMap(({ missing }) => missing);

describeWith(['mysql', 'redis'], 'what Redis lost before it was drained', () => {
  test('a step is named even if another has since taken its place', async () => {
    const world = await openWorld({ stock: { A: 1 } });
    await world.direct.ledger.reserve(order('order', { A: 1 }));
    const seller = await world.open('redis', { drain: false });
    expect(await seller.ledger.commit({ reservation: 'order', location })).toEqual(OK);

    const accounting = holdNext(seller.record, 'findRecords');
    await world.flush();
    await accounting.reached;
    const other = await world.open('redis');
    expect(await other.ledger.release({ reservation: 'order', location })).toEqual(OK);
    await world.recorded(1, 0);
    accounting.go();
    const commit = { kind: 'commit', id: 'order', owner: 'default', location };
    await eventually(() => expect(namesOf(seller.heard)).toEqual([commit]));
  });

  test("a transfer's steps are named as they were sent, and can be sent again although its delivery was lost too", async () => {
    const world = await openWorld();
    const move = { id: 'move', from: 'depot' };
    const goods = order('move', { A: 2 });
    await world.direct.ledger.receive({ ...goods, location: 'depot' });
    const { ledger, store, heard } = await world.open('redis', { drain: false });
    await store.takeBack('depot');
    await store.handOver(location);
    await ledger.transfers.prepare({ ...move, to: location, lines: goods.lines });
    await ledger.transfers.ship(move);
    const part = { ...move, receipt: 'dock', lines: [{ sku: 'A', quantity: 1 }] };
    expect(await ledger.transfers.receive(part)).toEqual(OK);
    await eventually(async () => {
      const { entries } = await world.direct.ledger.journal.read();
      expect(entries.map(({ kind }) => kind)).toContain('transfer-confirm');
    });

    await world.flush();
    const steps = [{ kind: 'transfer-expect' }, { kind: 'transfer-receive', receipt: 'dock' }].map((step) => ({
      ...step,
      ...move,
      owner: 'default',
      location,
    }));
    await eventually(() => expect(namesOf(heard)).toEqual(steps));
    const other = await world.open('redis');
    expect(await outcome(other.ledger.transfers.receive(part))).toBe('ok');
    await world.recorded(1, 0);
  });
});
