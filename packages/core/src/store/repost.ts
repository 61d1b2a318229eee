import { change } from '../ledger/posting.ts';
import type { Decision, Operation, Posting, StoredRecord, View } from './port.ts';

/** Only the version matters: nothing reads the body, and the write replaces it. */
function predecessor({ key, version }: StoredRecord): StoredRecord | undefined {
  return version > 1 ? { key, version: version - 1, dueAt: null, body: null } : undefined;
}

/**
 * Applies a posting that was decided elsewhere: the same changes, on whatever the levels are here. Every posting writes a
 * record, so one whose records are not at the version before is here already, or lacks a step, and is left out.
 */
export function repost(posting: Posting): Operation<void> {
  return {
    location: posting.location,
    levels: posting.changes.map(({ key }) => key),
    records: posting.records.map(({ key }) => key),
    assumed: posting.records.map(predecessor),
    decide(view: View): Decision<void> {
      const follows = posting.records.every(({ key, version }) => (view.record(key)?.version ?? 0) === version - 1);
      if (!follows) return { result: undefined };
      const changes = posting.changes.map((made) => change(view, made.key, made.onHand, made.reserved, made));
      return { result: undefined, posting: { ...posting, changes } };
    },
  };
}
