import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import pRetry from 'p-retry';
import { isKucunError, messageOf } from '../support/errors.ts';
import { onAbort, pause } from '../support/waiting.ts';
import { Attempt } from './attempt.ts';
import { claimed, HeldTask } from './board.ts';
import type { SnapshotAlert } from './options.ts';
import type { Parts } from './parts.ts';
import { SourceFailed } from './querying.ts';
import { isOpen, presentTask, type SnapshotTask, type TaskRow, titleOf } from './task.ts';
import { ValidationFailed } from './validation.ts';

const BUSY_POLL_MS = 100;
const ERROR_LENGTH_MAX = 2000;
const SILENT = 'Its worker stopped answering.';

/** Undefined for a failure that a restart may mend. */
function finalKind(error: unknown): SnapshotAlert['kind'] | undefined {
  if (error instanceof ValidationFailed) return 'validation';
  if (error instanceof SourceFailed) return 'sources';
  return isKucunError(error, 'INVALID_INPUT') || isKucunError(error, 'CLOSED') ? 'refused' : undefined;
}

/** A task that was handed back or never begun is not restarted, only started. */
function takenOver(task: TaskRow, claim: string, now: number): TaskRow {
  return claimed(task.state === 'running' ? { ...task, restarts: task.restarts + 1, error: SILENT } : task, claim, now);
}

/** Claims tasks and sees them to their end. */
export class Supervisor {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Waits for a live worker of the same task. One that was left unfinished goes on, unless it is for another instant. */
  async run(fresh: TaskRow, signal: AbortSignal): Promise<SnapshotTask> {
    const { board, publisher } = this.#parts;
    const claim = randomUUID();
    for (; ; await pause(BUSY_POLL_MS, signal)) {
      signal.throwIfAborted();
      let before: TaskRow | undefined;
      await board.mark(fresh);
      const row = await board.update(fresh, (current, now) => {
        before = current;
        if (board.isLive(current, now)) return undefined;
        const resumes =
          isOpen(current) && current.pass?.cut && (fresh.askedFor ?? current.askedFor) === current.askedFor;
        return resumes
          ? takenOver(current, claim, now)
          : claimed({ ...fresh, version: current?.version ?? 0 }, claim, now);
      });
      if (row?.claim !== claim) continue;
      if (row.id !== fresh.id) await board.unmark(fresh);
      else if (isOpen(before)) await Promise.all([board.unmark(before), publisher.abandon(before.date, before.pass)]);
      return this.#work(new HeldTask(board, row), signal, row.id !== fresh.id && before?.state === 'running');
    }
  }

  /** Takes a task that nobody is working. Resolves once it has ended, or at once if another was quicker. */
  async adopt(task: TaskRow, signal: AbortSignal): Promise<void> {
    const { board, context } = this.#parts;
    const claim = randomUUID();
    const silent = task.state === 'running';
    const spent = silent && task.restarts >= context.restartsMax;
    const row = await board.update(task, (current, now) => {
      const same = current?.id === task.id && current.version === task.version && current.state === task.state;
      if (!same || board.isLive(current, now)) return undefined;
      return (spent ? claimed : takenOver)(current, claim, now);
    });
    if (row?.claim !== claim) return;
    const held = new HeldTask(board, row);
    await (spent ? this.#fail(held, new Error(SILENT)) : this.#work(held, signal, silent));
  }

  async #work(task: HeldTask, stopping: AbortSignal, restarted: boolean): Promise<SnapshotTask> {
    const { context, route } = this.#parts;
    const over = new AbortController();
    setMaxListeners(0, over.signal);
    const forgets = [stopping, task.lost].map((signal) => onAbort(signal, () => over.abort(signal.reason)));
    const helpers = Promise.all([this.#beat(task, over.signal), route?.consume(over.signal)]);
    if (restarted) context.emit('restart', presentTask(task.row));
    try {
      await this.#attempts(task, over.signal);
      return await this.#finish(task);
    } catch (error) {
      task.lost.throwIfAborted();
      if (stopping.aborted) await this.#handBack(task);
      stopping.throwIfAborted();
      if (task.row.state === 'done') throw error;
      await this.#fail(task, error);
      if (finalKind(error) === 'refused') throw error;
      return presentTask(task.row);
    } finally {
      over.abort();
      for (const forget of forgets) forget();
      await helpers;
    }
  }

  #attempts(task: HeldTask, signal: AbortSignal): Promise<void> {
    const { restartsMax, backoffMs, emit } = this.#parts.context;
    const { row } = task;
    const attempt = async (number: number): Promise<void> => {
      if (number > 1) {
        row.restarts++;
        row.version++;
        await task.save();
        emit('restart', presentTask(row));
      }
      await new Attempt(this.#parts, task, signal).run();
    };
    return pRetry(attempt, {
      retries: Math.max(0, restartsMax - row.restarts),
      minTimeout: backoffMs,
      maxTimeout: 60_000,
      signal,
      shouldRetry({ error }): boolean {
        row.error = messageOf(error).slice(0, ERROR_LENGTH_MAX);
        return finalKind(error) === undefined;
      },
    });
  }

  async #beat(task: HeldTask, signal: AbortSignal): Promise<void> {
    const { heartbeatMs, report } = this.#parts.context;
    for (await pause(heartbeatMs, signal); !signal.aborted; await pause(heartbeatMs, signal)) {
      await task
        .save()
        .catch((error: unknown) => task.lost.aborted || report(`the heartbeat of ${titleOf(task.row)}`, error));
    }
  }

  async #finish(task: HeldTask): Promise<SnapshotTask> {
    const { publisher, context } = this.#parts;
    const { row } = task;
    if (row.pass) await publisher.release(row.pass).catch((error: unknown) => context.report('releasing a cut', error));
    await this.#end(task, 'done', null);
    context.emit('done', presentTask(row));
    return presentTask(row);
  }

  async #fail(task: HeldTask, error: unknown): Promise<void> {
    const { publisher, context } = this.#parts;
    const { row } = task;
    const kind = finalKind(error) ?? 'restarts';
    const unrecorded = (cause: unknown): void => context.report(`recording the failure of ${titleOf(row)}`, cause);
    try {
      await this.#end(task, kind === 'validation' ? 'invalid' : 'failed', messageOf(error).slice(0, ERROR_LENGTH_MAX));
      await publisher.abandon(row.date, row.pass);
    } catch (cause) {
      task.lost.throwIfAborted();
      // The outage that failed the task may be that of `tasks`, and must still raise its alert.
      unrecorded(cause);
    }
    const message = `Nothing was published for ${titleOf(row)} (${kind}): ${row.error}`;
    context.alert({ kind, message, task: presentTask(row) });
  }

  async #end(task: HeldTask, state: TaskRow['state'], error: string | null): Promise<void> {
    Object.assign(task.row, { state, error });
    await task.save();
    await this.#parts.board.unmark(task.row);
  }

  /** If the server cannot be told, the task goes silent and is restarted. */
  async #handBack(task: HeldTask): Promise<void> {
    if (!isOpen(task.row)) return;
    task.row.state = 'waiting';
    await task.save().catch(() => {});
  }
}
