import { pipeline } from 'node:stream/promises';
import type { LevelFilter, LevelRow } from '@kucun/core';
import { type Table, writeTable } from '@kucun/files';
import type { SetupFlags } from '../config/flags.ts';
import { withSetup } from '../config/setup.ts';
import { saveTable } from '../files/save.ts';
import { counted, Progress, report } from '../terminal.ts';

const COLUMNS: Table<LevelRow>['columns'] = {
  location: (level) => level.location,
  sku: (level) => level.sku,
  on_hand: (level) => level.onHand,
  reserved: (level) => level.reserved,
  available: (level) => level.available,
  incoming: (level) => level.incoming,
  owner: (level) => level.owner,
  grade: (level) => level.grade,
  type: (level) => level.type,
  status: (level) => level.status,
};

async function* jsonOf(rows: AsyncIterable<LevelRow>): AsyncGenerator<string> {
  let [text, separator] = ['[', '\n'];
  for await (const row of rows) {
    text += separator + JSON.stringify(row);
    separator = ',\n';
    if (text.length < 65_536) continue;
    yield text;
    text = '';
  }
  yield `${text}\n]\n`;
}

export async function run(path: string | undefined, flags: SetupFlags & LevelFilter): Promise<void> {
  const { owner, location, sku, grade, type, status } = flags;
  await withSetup(flags, async ({ ledger }) => {
    const rows = ledger.scan({ owner, location, sku, grade, type, status });
    if (path === undefined) {
      const output: AsyncIterable<unknown> = flags.json
        ? jsonOf(rows)
        : writeTable({ format: 'csv', columns: COLUMNS, rows });
      return pipeline(output, process.stdout, { end: false });
    }
    const progress = new Progress('Levels');
    await saveTable(path, { columns: COLUMNS, rows: progress.over(rows) });
    report(flags, { file: path, levels: progress.done }, [`Wrote ${counted(progress.done, 'level')} to ${path}.`]);
  });
}
