import type { StockLedger } from '../ledger/stock-ledger.ts';
import { checkedQueueName } from '../queue/log-queue.ts';
import type { Queue } from '../queue/port.ts';
import type { Fault, Logger } from '../support/emitter.ts';
import { invalidInput } from '../support/errors.ts';
import * as input from '../support/input.ts';
import { memoryTasks } from '../tasks/memory-tasks.ts';
import type { Tasks } from '../tasks/tasks.ts';
import { LedgerSource } from './ledger-source.ts';
import type { Snapshots } from './port.ts';
import type { SnapshotSource } from './source.ts';
import type { SnapshotTask } from './task.ts';

export interface SnapshotLimits {
  /** Default 5 seconds. The watchdog looks as often. */
  heartbeatMs: number;
  /** How long a task may be silent before it is restarted. Default 30 seconds. */
  silenceMs: number;
  /** Default 3. */
  restartsMax: number;
  /** Of each query to a source. Default 10 seconds. */
  queryTimeoutMs: number;
  /** Including the first. Default 4. */
  queryTries: number;
  /** The wait before a query is sent again, or a failed attempt restarted. It doubles each time. Default 500 ms. */
  backoffMs: number;
  /** By what share the rows and stock of a source without a cut may differ from it afterwards. Default 0.02. */
  tolerance: number;
  /** Rows in a query and in a write. Default 2,000. */
  pageSize: number;
  /** Default 4. */
  writeConcurrency: number;
  /** Scheduled and restarted tasks that one process works at once. Default 2. */
  taskConcurrency: number;
  /** How long the rows of a replaced run stay for those who were reading them. Default an hour. */
  keepReplacedMs: number;
}

export interface SnapshotJobOptions extends Partial<SnapshotLimits> {
  /** Give this or `source`. */
  ledger?: StockLedger;
  /** What to read instead of the ledger, such as `mysqlSnapshotSource(…)`. */
  source?: SnapshotSource;
  /** Read if the ledger or source keeps failing. */
  fallback?: SnapshotSource;
  snapshots: Snapshots;
  /** Shared by the processes that watch over each other. Default: this process's memory. */
  tasks?: Tasks;
  /** Rows go through it, and every started job helps to write them. */
  queue?: Queue;
  /** Tells jobs on one `tasks` or `queue` apart. Default `default`. */
  name?: string;
  logger?: Logger;
}

export interface SnapshotAlert {
  /** `sources`: all failed. `restarts`: the limit is reached. `validation`: the totals differ. `refused`: it cannot work. */
  kind: 'sources' | 'restarts' | 'validation' | 'refused';
  message: string;
  task: SnapshotTask;
}

export interface SnapshotEvents {
  /** After each page, in the process that works the task. */
  progress: SnapshotTask;
  /** A task is taken up again, after a failure or a silent worker. */
  restart: SnapshotTask;
  /** A source has failed, and the task starts over on the next. */
  fallback: { from: string; to: string; error: unknown; task: SnapshotTask };
  /** The snapshot is published. */
  done: SnapshotTask;
  /** A task has ended without a snapshot.  */
  alert: SnapshotAlert;
  error: Fault;
}

export interface Voice {
  emit<Name extends keyof SnapshotEvents>(name: Name, payload: SnapshotEvents[Name]): void;
  report(during: string, error: unknown): void;
  alert(alert: SnapshotAlert): void;
  warn(message: string): void;
}

/** What the parts of one job share. */
export interface Context extends Voice, Readonly<SnapshotLimits> {
  /** Starts its keys, and names its queues. */
  readonly name: string;
  readonly sources: readonly SnapshotSource[];
  readonly snapshots: Snapshots;
  readonly tasks: Tasks;
  readonly queue: Queue | undefined;
}

function limitsOf(options: Partial<SnapshotLimits>): SnapshotLimits {
  const { tolerance = 0.02, silenceMs = 30_000 } = options;
  input.share(tolerance, 'tolerance');
  const limits: SnapshotLimits = {
    silenceMs: input.wait(silenceMs, 'silenceMs', 100),
    heartbeatMs: input.wait(options.heartbeatMs ?? Math.min(5000, Math.floor(silenceMs / 6)), 'heartbeatMs', 1),
    restartsMax: input.wholeNumber(options.restartsMax ?? 3, 'restartsMax', 0, 1000),
    queryTimeoutMs: input.wait(options.queryTimeoutMs ?? 10_000, 'queryTimeoutMs', 1),
    queryTries: input.wholeNumber(options.queryTries ?? 4, 'queryTries', 1, 100),
    backoffMs: input.wait(options.backoffMs ?? 500, 'backoffMs', 0),
    tolerance,
    pageSize: input.wholeNumber(options.pageSize ?? 2000, 'pageSize', 1, 10_000),
    writeConcurrency: input.wholeNumber(options.writeConcurrency ?? 4, 'writeConcurrency', 1, 64),
    taskConcurrency: input.wholeNumber(options.taskConcurrency ?? 2, 'taskConcurrency', 1, 64),
    keepReplacedMs: input.wait(options.keepReplacedMs ?? 3_600_000, 'keepReplacedMs', 0),
  };
  if (limits.heartbeatMs * 2 > silenceMs) throw invalidInput('silenceMs must be at least twice heartbeatMs.');
  return limits;
}

function sourcesOf({ ledger, source, fallback }: SnapshotJobOptions): SnapshotSource[] {
  if (ledger && source) throw invalidInput('Give ledger or source, not both.');
  const first = source ?? new LedgerSource(input.part(ledger, 'ledger'));
  const sources = [input.part(first, 'snapshotSource', 'source')];
  return fallback === undefined ? sources : [...sources, input.part(fallback, 'snapshotSource', 'fallback')];
}

export function contextOf(options: SnapshotJobOptions, voice: Voice): Context {
  const { snapshots, tasks = memoryTasks(), queue, name = 'default' } = options;
  return {
    ...voice,
    ...limitsOf(options),
    name: `snapshot.${checkedQueueName(input.text(name, 'name', 50), 'name')}`,
    sources: sourcesOf(options),
    snapshots: input.part(snapshots, 'snapshots'),
    tasks: input.part(tasks, 'tasks'),
    queue: queue === undefined ? queue : input.part(queue, 'queue'),
  };
}
