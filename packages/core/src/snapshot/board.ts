import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { leaseLost } from '../tasks/claim.ts';
import type { TaskState } from '../tasks/state.ts';
import { addDays } from './dates.ts';
import type { Context } from './options.ts';
import { isOpen, type TaskName, type TaskRow, titleOf } from './task.ts';

/** A mark comes before its task, so one without a task is left alone for this long. */
const STRAY_MARK_MS = 3_600_000;

interface Mark extends TaskName {
  readonly id: string;
  readonly markedAt: number;
}

type Change = (current: TaskRow | undefined, now: number) => TaskRow | undefined;

export function newTask({ date, owner }: TaskName, askedFor: number | null, locations: TaskRow['locations']): TaskRow {
  const unstarted = { claim: null, worker: null, heartbeatAt: null, startedAt: null, finishedAt: null };
  const progress = { state: 'waiting', version: 0, restarts: 0, error: null, pass: null } as const;
  return { id: randomUUID(), date, owner, askedFor, locations, ...progress, ...unstarted };
}

/** The task under a new version, worked by this process. */
export function claimed(task: TaskRow, claim: string, now: number): TaskRow {
  const worker = `${hostname()}:${process.pid}`;
  return {
    ...task,
    state: 'running',
    version: task.version + 1,
    claim,
    worker,
    heartbeatAt: now,
    startedAt: task.startedAt ?? now,
  };
}

/** Sorts the newest date first. */
function dateKey(date: string): string {
  return String(99_999_999 - Number(date.replaceAll('-', ''))).padStart(8, '0');
}

/** The tasks, and a mark for each unfinished one, so that the watchdog need not read the rest. */
export class Board {
  readonly #context: Context;
  readonly #state: TaskState;
  readonly #tasks: string;
  readonly #marks: string;

  constructor(context: Context) {
    this.#context = context;
    this.#state = context.tasks.state;
    this.#tasks = `${context.name}:task:`;
    this.#marks = `${context.name}:open:`;
  }

  get(name: TaskName): Promise<TaskRow | undefined> {
    return this.#state.get(this.#key(name));
  }

  update(name: TaskName, change: Change): Promise<TaskRow | undefined> {
    return this.#state.update(this.#key(name), change);
  }

  async delete(name: TaskName): Promise<void> {
    await this.#state.delete(this.#key(name));
  }

  /** Newest first. */
  async *list({ date, before }: { date?: string; before?: string }): AsyncGenerator<TaskRow> {
    const prefix = this.#tasks + (date ? dateKey(date) : '');
    const after = before && this.#tasks + dateKey(addDays(before, -1));
    for await (const { value } of this.#state.list<TaskRow>({ prefix, after })) yield value;
  }

  isLive(task: TaskRow | undefined, now: number): boolean {
    return task?.state === 'running' && now - (task.heartbeatAt ?? 0) < this.#context.silenceMs;
  }

  async mark({ id, date, owner }: TaskRow): Promise<void> {
    await this.#state.update<Mark>(`${this.#marks}${date}:${id}`, (_, markedAt) => ({ id, date, owner, markedAt }));
  }

  async unmark({ id, date }: Pick<Mark, 'id' | 'date'>): Promise<void> {
    await this.#state.delete(`${this.#marks}${date}:${id}`);
  }

  /** The unfinished tasks that nobody is working, oldest date first. */
  async *unattended(now: number): AsyncGenerator<TaskRow> {
    for await (const { value: mark } of this.#state.list<Mark>({ prefix: this.#marks })) {
      const task = await this.get(mark);
      if (task?.id === mark.id && isOpen(task)) {
        if (!this.isLive(task, now)) yield task;
      } else if (task?.id === mark.id || now - mark.markedAt > STRAY_MARK_MS) await this.unmark(mark);
    }
  }

  #key({ date, owner }: TaskName): string {
    return `${this.#tasks}${dateKey(date)}:${owner ?? ''}`;
  }
}

/** A task that this process works. Changes to `row` reach the server with the next heartbeat. */
export class HeldTask {
  readonly row: TaskRow;
  readonly #board: Board;
  readonly #lost: AbortController = new AbortController();

  constructor(board: Board, row: TaskRow) {
    this.#board = board;
    this.row = row;
  }

  /** Fires once another worker is known to have the task. */
  get lost(): AbortSignal {
    return this.#lost.signal;
  }

  /** A heartbeat. `LEASE_LOST` unless the task is still this worker's. */
  async save(): Promise<void> {
    const { row } = this;
    const saved = await this.#board.update(row, (current, now) => {
      if (current?.claim !== row.claim) return undefined;
      return Object.assign(row, { heartbeatAt: now, finishedAt: isOpen(row) ? null : now });
    });
    if (saved?.claim !== row.claim) this.#lost.abort(leaseLost(titleOf(row)));
    this.#lost.signal.throwIfAborted();
  }
}
