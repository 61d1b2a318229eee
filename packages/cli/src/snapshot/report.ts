import type { SnapshotTask } from '@kucun/core';
import { counted, formatNumber, printable } from '../terminal.ts';

export function formatTask({ date, owner, rows, written, onHand, cut }: SnapshotTask): string {
  const places = cut?.map(({ database, position }) => `${formatNumber(position)}${database ? ` in ${database}` : ''}`);
  return printable(
    `Snapshot of ${date}${owner === null ? '' : ` for ${owner}`}: ${counted(rows, 'row')} (${formatNumber(written.saleable)} saleable), ` +
      `${formatNumber(onHand)} on hand, ${places ? `exact at journal position ${places.join(', ')}` : 'not exact'}.`,
  );
}
