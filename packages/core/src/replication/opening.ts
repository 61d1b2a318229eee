import type { Lane } from './lane.ts';
import { isStranded } from './queue-way.ts';
import type { Checkpoint } from './records.ts';
import type { SourceSession } from './source.ts';

const VERSIONS_PER_MS = 1000;
/** More than a run can have given out beyond its checkpoint. */
const VERSION_LEAP = 1_000_000;

/**
 * A run numbers its writes from the time of its start, in microseconds, and makes far fewer than one a microsecond. So
 * its versions are above those of every earlier run, on whatever server, and even if the saved state is lost.
 */
function firstVersion(now: number, saved: Checkpoint | undefined): number {
  const version = now * VERSIONS_PER_MS;
  return saved && saved.version >= version ? saved.version + VERSION_LEAP : version;
}

/** What a run reads from and writes to. */
type Ends = Pick<Checkpoint, 'origin' | 'scope' | 'sinkIdentity'>;

async function doubtOf(
  lane: Lane,
  saved: Checkpoint,
  { origin, scope, sinkIdentity }: Ends,
): Promise<string | undefined> {
  if (saved.sinkIdentity !== sinkIdentity) return 'the sink is a new one';
  if (saved.scope !== scope) return 'its tables are not the same as before';
  if (await isStranded(lane, saved.links)) return 'changes were left in a queue or partition that is no longer read';
  if (saved.origin === origin || saved.exact) return undefined;
  return 'the source has failed over, and the sink may hold changes that the new server never got';
}

export async function orderCopy({ records, herald }: Lane, reason: string): Promise<void> {
  await records.order({ kind: 'copy', needed: true });
  herald.alert('copy', `is copying all rows again, because ${reason}.`);
}

/** Where a run starts. Orders a copy first, unless the log from there tells all that the sink lacks. */
export async function opening(lane: Lane, session: SourceSession): Promise<Checkpoint> {
  const ends: Ends = {
    origin: session.origin,
    scope: session.scope?.(lane.route.keepMoved),
    sinkIdentity: await lane.prepare(session.fields),
  };
  const saved = await lane.records.checkpoint();
  const resumes = saved !== undefined && (await session.canFollow(saved.position));
  const gone = "the saved position is no longer in the source's log, or is ahead of it";
  const doubt = saved && (resumes ? await doubtOf(lane, saved, ends) : gone);
  if (doubt) await orderCopy(lane, doubt);
  if (!saved) await lane.records.order({ kind: 'copy', needed: true });
  return {
    ...saved,
    ...ends,
    position: resumes ? saved.position : await session.head(),
    version: firstVersion(await lane.route.tasks.now(), saved),
    exact: !resumes || saved.exact,
    running: true,
  };
}
