import type { Queue } from '../queue/port.ts';
import type { Logger } from '../support/emitter.ts';
import { invalidInput } from '../support/errors.ts';
import * as input from '../support/input.ts';
import { checkedTtl } from '../tasks/input.ts';
import type { Tasks } from '../tasks/tasks.ts';
import type { Sink } from './sink.ts';
import type { Row, Shape, Source } from './source.ts';

/** A sink with its own choice of rows, applied after the source's. */
export interface SinkOptions extends Shape {
  sink: Sink;
  /** Keep the rows that move to a history table. Default: drop them. */
  keepMoved?: boolean;
}

export interface ReplicatorOptions {
  /** Processes with one name and `tasks` are one replicator. */
  name: string;
  tasks: Tasks;
  source: Source;
  /** Short for `sinks: { default: sink }`. */
  sink?: Sink | SinkOptions;
  /** Each has its own position, so a slow one holds up no other. */
  sinks?: Readonly<Record<string, Sink | SinkOptions>>;
  /** Lets every started process write to the sinks. Default: the active process writes. */
  queue?: Queue;
  /** The queue's key for a row, as the sink gets it. Default: its id. */
  partitionBy?(row: Row): string | number;
  /** The lag that raises an alert. Default 30 seconds. */
  lagAlertMs?: number;
  /** Default 1 second. */
  heartbeatMs?: number;
  /** How long a silent process stays the active one. Default 6 seconds. */
  ttlMs?: number;
  logger?: Logger;
}

/** All that is fixed about the way from the source to one sink. */
export interface Route extends Pick<ReplicatorOptions, 'tasks' | 'source' | 'queue' | 'partitionBy'> {
  readonly replicator: string;
  readonly name: string;
  readonly sink: Sink;
  readonly shapes: readonly Shape[];
  readonly keepMoved: boolean;
  readonly heartbeatMs: number;
  readonly lagAlertMs: number;
  readonly ttlMs: number;
}

function checkedName(name: unknown, field: string): string {
  if (typeof name === 'string' && /^[\w-]{1,64}$/.test(name)) return name;
  throw input.expected(field, 'up to 64 letters, digits, dashes and underscores', name);
}

function checkedShape({ filter, map }: Shape): Shape {
  return { filter: filter && input.callback(filter, 'filter'), map: map && input.callback(map, 'map') };
}

function sinksOf({ sink, sinks }: ReplicatorOptions): [string, SinkOptions][] {
  if ((sink === undefined) === (sinks === undefined)) throw invalidInput('Give either sink or sinks.');
  const entries = Object.entries(input.object(sinks ?? { default: sink as Sink }, 'sinks'));
  if (entries.length === 0) throw invalidInput('sinks must name at least one sink.');
  return entries.map(([name, given]) => {
    const options = 'sink' in input.object(given, 'A sink') ? (given as SinkOptions) : { sink: given as Sink };
    input.part(options.sink, 'sink');
    return [checkedName(name, "A sink's name"), options];
  });
}

export function routesOf(options: ReplicatorOptions): Route[] {
  const { tasks, source, queue, partitionBy } = options;
  input.part(tasks, 'tasks');
  input.part(source, 'source');
  if (queue !== undefined) input.part(queue, 'queue');
  const heartbeatMs = input.wait(options.heartbeatMs ?? 1000, 'heartbeatMs', 10);
  return sinksOf(options).map(([name, own]) => ({
    replicator: checkedName(options.name, 'name'),
    name,
    tasks,
    source,
    queue,
    partitionBy: partitionBy && input.callback(partitionBy, 'partitionBy'),
    sink: own.sink,
    shapes: [source.shape ?? {}, own].map(checkedShape).filter(({ filter, map }) => filter || map),
    keepMoved: input.flag(own.keepMoved, 'keepMoved'),
    heartbeatMs,
    lagAlertMs: input.wait(options.lagAlertMs ?? Math.max(30_000, 3 * heartbeatMs), 'lagAlertMs', heartbeatMs + 1),
    ttlMs: checkedTtl(options.ttlMs),
  }));
}
