import { type Difference, isKucunError, KucunError } from '@kucun/core';
import {
  type Applied,
  Batcher,
  isHandedOver,
  type LevelState,
  type Operation,
  type StoredRecord,
  type Verdict,
} from '@kucun/core/adapter';
import pRetry from 'p-retry';
import { unpackLevel } from '../packing.ts';
import type { Tier } from '../tier.ts';
import { type Alignment, align } from './align.ts';
import { type Aims, Custody } from './custody.ts';
import { type Decided, mayBeOldReplay, type Setback } from './decider.ts';
import type { DecidingSettings } from './settings.ts';
import type { Slot } from './slot.ts';

/** In levels and records, since a script blocks Redis for as long as it runs. */
const BATCH_KEYS_MAX = 4000;

class TryAgain extends Error {
  readonly setback: Setback;

  constructor(setback: Setback) {
    super(setback);
    this.setback = setback;
  }
}

type Settled = { readonly verdict: Verdict; readonly hasDue: boolean } | undefined;

/** All that one process does at one location in the mode where Redis decides. */
export class Site {
  readonly custody: Custody;
  readonly #tier: Tier;
  readonly #location: string;
  readonly #commands: Batcher<Operation, Settled>;
  readonly #finds: Batcher<string, StoredRecord | undefined>;
  /** An epoch that is over cannot tell a new write from the driver's resend of one that it took. */
  readonly #metAnEnd: WeakSet<Operation> = new WeakSet();
  #tending: Promise<unknown> = Promise.resolve();

  constructor(tier: Tier, settings: DecidingSettings, prefix: string, location: string) {
    const { queueSizeMax } = settings;
    const sizeOf = ({ levels, records }: Operation): number => levels.length + records.length;
    this.custody = new Custody(tier, settings, prefix, location);
    this.#tier = tier;
    this.#location = location;
    this.#commands = new Batcher((batch) => this.#decideAll(batch), {
      batchSizeMax: BATCH_KEYS_MAX,
      queueSizeMax,
      sizeOf,
    });
    this.#finds = new Batcher((keys) => this.#find(keys), { batchSizeMax: BATCH_KEYS_MAX, queueSizeMax });
  }

  async apply(operation: Operation): Promise<Applied<unknown>> {
    try {
      const settled = this.custody.handover?.state === 'kept' ? undefined : await this.#commands.call(operation);
      if (!settled) return await this.#applyInRecord(operation);
      if ('error' in settled.verdict) throw settled.verdict.error;
      return { decision: settled.verdict, hasDue: settled.hasDue };
    } catch (error) {
      const claimsNoWrite = isKucunError(error, 'UNAVAILABLE') || isKucunError(error, 'OVERLOADED');
      if (!claimsNoWrite || !this.#metAnEnd.has(operation)) throw error;
      const message =
        'The handover ended under this command. It may have been written: send it with the same id again.';
      throw new KucunError('OUTCOME_UNKNOWN', message, { cause: error });
    }
  }

  /** What Redis has of these levels. The record is current for the rest. */
  async levels(keys: readonly string[]): Promise<(LevelState | undefined)[]> {
    // The first try is outside the retries, so that a read costs little more than the bare command.
    const texts = (await this.custody.decider?.slot.levels(keys)) ?? (await this.#inRedis((slot) => slot.levels(keys)));
    return keys.map((_, index) => unpackLevel(texts?.[index]));
  }

  find(key: string): Promise<StoredRecord | undefined> {
    return this.#finds.call(key);
  }

  /** Runs after those before it, whether they failed or not. */
  tend(aims: Aims): Promise<void> {
    return this.#inTurn(() => this.custody.tend(aims));
  }

  /** `undefined` if Redis does not decide here. */
  align(wanted: Alignment): Promise<Difference[] | undefined> {
    // In turn with this process's drain, and as a writer of its own, which this process's batches wait for.
    const attempt = async (): Promise<Difference[] | undefined> => {
      const { handover } = this.custody;
      if (handover?.state !== 'open') return undefined;
      const differences = await align(this.#tier, this.custody.slotOf(handover.epoch), handover, wanted);
      if (differences) return differences;
      await this.custody.refresh();
      await this.custody.tend({ drainTo: 0 });
      throw new TryAgain('busy');
    };
    return this.#persist(() => this.#inTurn(attempt));
  }

  #inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const turn = this.#tending.then(work, work);
    this.#tending = turn.catch(() => {});
    return turn;
  }

  async #applyInRecord(operation: Operation): Promise<Applied<unknown>> {
    try {
      return await this.#tier.record.apply(operation);
    } catch (error) {
      if (!isHandedOver(error)) throw error;
      await this.custody.refresh();
      return this.apply(operation);
    }
  }

  async #decideAll(operations: readonly Operation[]): Promise<Settled[]> {
    const settled = await this.#decide(operations);
    if (settled.length === 0 || settled.length === operations.length) return settled;
    // The first are written, so a failure of the rest must not reach them.
    const rest = operations.slice(settled.length);
    const failed = (error: unknown): Settled[] => rest.map(() => ({ verdict: { error }, hasDue: false }));
    return [...settled, ...(await this.#decideAll(rest).catch(failed))];
  }

  /** For the first operations, or for none if the record decides here. */
  #decide(operations: readonly Operation[]): Promise<Settled[]> {
    return this.#persist(async () => {
      if (!this.custody.decider) await this.#mend('if-new');
      const outcome: Decided | Setback | undefined = await this.custody.decider?.decide(operations);
      if (outcome === 'ended') {
        for (const operation of operations) this.#metAnEnd.add(operation);
        await this.#mend('if-new');
      }
      if (typeof outcome === 'string') throw new TryAgain(outcome);
      return outcome ? outcome.verdicts.map((verdict) => ({ verdict, hasDue: outcome.hasDue })) : [];
    });
  }

  async #find(keys: readonly string[]): Promise<readonly (StoredRecord | undefined)[]> {
    const read = async (slot: Slot): Promise<readonly (StoredRecord | undefined)[] | undefined> => {
      const reading = await slot.read([], keys, 0);
      return typeof reading === 'string' ? undefined : reading.records;
    };
    const found = (await this.#inRedis(read)) ?? [];
    const doubtful = keys.filter((_, index) => mayBeOldReplay(found[index]));
    if (doubtful.length === 0) return found;
    const { records } = await this.#tier.record.handovers.read(this.#location, [], doubtful);
    return keys.map((key, index) => records.get(key) ?? found[index]);
  }

  /** `read` gives `undefined` if the epoch is over; this does if Redis does not decide here. */
  #inRedis<Result>(read: (slot: Slot) => Promise<Result | undefined>): Promise<Result | undefined> {
    return this.#persist(async () => {
      const { decider } = this.custody;
      const result = decider && (await read(decider.slot));
      if (result || !decider) return result;
      await this.#mend();
      throw new TryAgain('ended');
    });
  }

  async #mend(open?: Aims['open']): Promise<void> {
    await this.custody.refresh();
    await this.tend({ open, drainTo: 0 });
  }

  async #persist<Result>(attempt: () => Promise<Result>): Promise<Result> {
    const { timeoutMs } = this.#tier.redis;
    const shouldRetry = ({ error }: { error: Error }): boolean => error instanceof TryAgain;
    try {
      return await pRetry(attempt, {
        retries: Infinity,
        minTimeout: 1,
        factor: 1.2,
        maxTimeout: 20,
        maxRetryTime: timeoutMs,
        shouldRetry,
      });
    } catch (error) {
      if (!(error instanceof TryAgain)) throw error;
      const where = JSON.stringify(this.#location);
      throw error.setback === 'full'
        ? new KucunError(
            'OVERLOADED',
            `MySQL is too far behind Redis at ${where}. Nothing was written; check the drain.`,
          )
        : new KucunError(
            'UNAVAILABLE',
            `No turn came at ${where} within ${timeoutMs} ms. Nothing was written; try again.`,
          );
    }
  }
}
