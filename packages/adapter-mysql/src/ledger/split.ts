import type { Job } from './batch-queue.ts';

/** Below both of these, a second commit costs more than a second server thread saves. */
const PART_SIZE_MIN = 32;
const PART_LEVELS_MIN = 1000;

function isWorth(parts: number, jobs: readonly Job[]): boolean {
  if (jobs.length >= parts * PART_SIZE_MIN) return true;
  return jobs.reduce((levels, { operation }) => levels + operation.levels.length, 0) >= parts * PART_LEVELS_MIN;
}

/** Each job's group, named by its first job. Jobs that share a key, even through others, are in one group. */
function groupsOf(jobs: readonly Job[]): number[] {
  const parents = jobs.map((_, index) => index);
  const rootOf = (start: number): number => {
    let index = start;
    while (parents[index] !== index) index = parents[index] = parents[parents[index] as number] as number;
    return index;
  };
  const firstUsers = new Map<string, number>();
  const join = (key: string, index: number): void => {
    const first = firstUsers.get(key);
    if (first === undefined) return void firstUsers.set(key, index);
    const [left, right] = [rootOf(first), rootOf(index)];
    parents[Math.max(left, right)] = Math.min(left, right);
  };
  for (const [index, { operation }] of jobs.entries()) {
    for (const key of operation.levels) join(key, index);
    for (const key of operation.records) join(key, index);
  }
  return parents.map((_, index) => rootOf(index));
}

/** In a flash sale every order shares a level, which is quick to see. */
function shareLevel(jobs: readonly Job[]): boolean {
  const levels = jobs[0]?.operation.levels.slice(0, 8) ?? [];
  return levels.some((key) => jobs.every(({ operation }) => operation.levels.includes(key)));
}

/**
 * Splits a batch into two that touch no row in common, so that MySQL can work on both at once. Each keeps its arrival
 * order, and the order between them cannot matter. The second is empty if there is no useful split.
 */
export function splitBatch(jobs: Job[]): [Job[], Job[]] {
  if (!isWorth(2, jobs) || shareLevel(jobs)) return [jobs, []];
  const parts: [Job[], Job[]] = [[], []];
  const partOfGroup: Job[][] = [];
  for (const [index, group] of groupsOf(jobs).entries()) {
    // Neighbours stay together, because their ids lie on the same pages.
    partOfGroup[group] ??= parts[parts[0].length < jobs.length / 2 ? 0 : 1];
    partOfGroup[group].push(jobs[index] as Job);
  }
  return isWorth(1, parts[1]) ? parts : [jobs, []];
}
