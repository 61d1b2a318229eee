import { differ, Sums } from './books.ts';
import { type Book, type Evidence, mayLose, nameOf, type Report, show } from './evidence.ts';
import type { Model } from './model.ts';

function checkViews({ views }: Evidence, sums: Sums, report: Report): void {
  for (const { process, levels } of views) {
    for (const level of levels) {
      const sum = sums.of(level);
      if (differ(level, sum) || level.version !== sum.version)
        report(
          'Copies converge',
          `${process} reads ${level.sku} at ${level.location} as ${show(level)}, not ${show(sum)}.`,
        );
    }
  }
}

/** In the default mode a read is a value that the level has had, and has its own process's commands. */
function checkReads({ reads, books, sends }: Evidence, report: Report): void {
  for (const read of reads) {
    const book = books.find(({ locations }) => locations.includes(read.location)) as Book;
    if (book.mode === 'redis') continue;
    const history = book.journal.flatMap((entry) =>
      entry.changes.flatMap(({ after }) =>
        after.location === read.location && after.sku === read.sku ? [{ entry, after }] : [],
      ),
    );
    const what = `${read.process} read ${read.sku} at ${read.location} at version ${read.version}`;
    const then = history[read.version - 1]?.after;
    if (!then || differ(then, read)) report('Copies converge', `${what} as ${show(read)}, which it never was.`);
    const own = sends.filter(
      ({ process, told, toldAt = 0 }) => process === read.process && told === 'ok' && toldAt <= read.askedAt,
    );
    const missed = history
      .slice(read.version)
      .find(({ entry }) => own.some(({ command }) => nameOf(command) === nameOf(entry)));
    if (missed && !book.lostWrites) report('Copies converge', `${what}, without its own ${nameOf(missed.entry)}.`);
  }
}

function checkShelves({ shelves, platform, orders }: Evidence, sums: Sums, model: Model, report: Report): void {
  for (const { location, sku, stock } of shelves) {
    const { onHand, reserved, version } = sums.of({ location, sku });
    // Nothing is sent for a level that the record has never seen.
    if (version === 0) continue;
    // JD takes its own open orders off what it is told.
    const holds = platform === 'jd' ? orders.flatMap(({ id }) => model.holds.get(id) ?? []) : [];
    const open = holds.filter((hold) => hold.state === 'held' && hold.location === location);
    const right = Math.max(
      0,
      open.reduce((sum, hold) => sum + (hold.open[sku] ?? 0), onHand - reserved),
    );
    if (stock !== right) report('Copies converge', `${platform} has ${stock} of ${sku} at ${location}, not ${right}.`);
  }
}

function checkSnapshots({ snapshots, snapshotRequests, books }: Evidence, report: Report): void {
  for (const { date, at, positions } of snapshotRequests) {
    const fail = (detail: string): void => report('Copies converge', `The snapshot of ${date} ${detail}.`);
    const [snapshot, another] = snapshots.filter((one) => one.date === date);
    if (!snapshot || another) return void fail('is not published once');
    const sums = new Sums(books.flatMap(({ journal }, index) => journal.slice(0, snapshot.positions[index])));
    for (const [index, { name, journal }] of books.entries()) {
      const cut = snapshot.positions[index] ?? -1;
      const then = journal.filter(({ committedAt }) => committedAt <= (at ?? 0)).length;
      if (at === undefined ? cut < (positions[index] ?? 0) : cut !== then) fail(`cuts ${name} at ${cut}`);
    }
    const distinct = new Set(snapshot.rows.map(({ location, sku }) => `${location} ${sku}`));
    if (snapshot.rows.length !== sums.levels.size || distinct.size !== sums.levels.size)
      fail(`has ${snapshot.rows.length} rows, not ${sums.levels.size}`);
    for (const row of snapshot.rows) {
      if (differ(row, sums.of(row)))
        fail(`has ${row.sku} at ${row.location} as ${show(row)}, not ${show(sums.of(row))}`);
    }
  }
}

/** A Redis that lost writes may differ for a while, and may have lost one end of a shipment for good. */
function checkAlarms({ alarms, finalAlarms, books }: Evidence, report: Report): void {
  const passing = books.some(({ lostWrites }) => lostWrites)
    ? alarms.filter(({ copy }) => !copy.startsWith('cache'))
    : alarms;
  for (const { copy, detail } of [...passing, ...finalAlarms]) {
    if (books.some(mayLose) && detail.includes('"against":"shipment"')) continue;
    report(copy === 'record' ? 'Explained' : 'Copies converge', `The reconciler says of ${copy}: ${detail}`);
  }
}

export function checkCopies(evidence: Evidence, model: Model, report: Report): void {
  const sums = new Sums(evidence.books.flatMap(({ journal }) => journal));
  checkViews(evidence, sums, report);
  checkReads(evidence, report);
  checkShelves(evidence, sums, model, report);
  checkSnapshots(evidence, report);
  checkAlarms(evidence, report);
}
