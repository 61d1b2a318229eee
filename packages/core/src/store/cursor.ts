import { invalidInput, KucunError } from '../support/errors.ts';
import { JOURNAL_START } from './port.ts';

/** The mark tells the entry at a position from another that took its place after the database went back in time. */
export interface JournalPlace {
  position: number;
  mark: string;
}

export function formatCursor(position: number, mark: string): string {
  return position === 0 ? JOURNAL_START : `${position}.${mark}`;
}

export function parseCursor(cursor: string): JournalPlace {
  if (cursor === JOURNAL_START) return { position: 0, mark: '' };
  const match = /^([1-9]\d{0,14})\.([\w-]{1,40})$/.exec(cursor);
  if (!match) throw invalidInput('after must be a cursor that this journal gave out.');
  return { position: Number(match[1]), mark: match[2] as string };
}

export function journalRewound(position: number): KucunError {
  return new KucunError(
    'JOURNAL_REWOUND',
    `The journal no longer has the entry that was read at position ${position}: the database was restored or failed ` +
      'over to a replica that lacked it, or the cursor is from another database. Rebuild what was made from the journal.',
  );
}
