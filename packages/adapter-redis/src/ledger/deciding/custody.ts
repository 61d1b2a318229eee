import { setTimeout as sleep } from 'node:timers/promises';
import { type CommandName, KucunError } from '@kucun/core';
import { type Handover, type HandoverStage, missingFrom, type StoreEvents } from '@kucun/core/adapter';
import type { Tier } from '../tier.ts';
import { Decider } from './decider.ts';
import { drainSome, missingRecords, salvage } from './drain.ts';
import type { DecidingSettings } from './settings.ts';
import { NEVER, Slot, type SlotState } from './slot.ts';
import { compareHandovers, isLive, stepBack, successorOf } from './stages.ts';

/** A drainer that dies is replaced after this long. It only saves work: any number may drain at once. */
const DRAINER_MS = 2000;
/** How long a forced end waits for a sign that another process still reaches Redis and is draining it. */
const FORCE_GRACE_MS = 2000;
const STEPS_MAX = 10_000;

export interface Aims {
  /** Drain at least to here, even if another process is the drainer. `Infinity` means all that is there now. */
  readonly drainTo?: number;
  /** Hand the location over if it never was; with `always`, also if it was taken back. */
  readonly open?: 'if-new' | 'always';
  readonly takeBack?: boolean;
}

type Goal = { -readonly [Key in keyof Aims]: Aims[Key] };
type Loss = Omit<StoreEvents['store:lost'], 'location'>;

/**
 * Keeps one location's handover in step: opens an epoch, drains it, and ends it on request or after a loss. Every step can be
 * repeated, and taken by several processes at once, so whoever finds one half done finishes it.
 */
export class Custody {
  /** As last read; `undefined` if the location was never handed over. */
  handover: Handover | undefined;
  /** Present while the handover is open or closing. */
  decider: Decider | undefined;
  /** Whether the stream had batches at the last look. */
  hasBacklog = false;
  readonly #tier: Tier;
  readonly #settings: DecidingSettings;
  readonly #location: string;
  readonly #prefix: string;
  /** Deciders of ended epochs whose last batches are still to be looked for in the record. */
  #former: Decider[] = [];
  /** Slots of epochs that the record has forgotten by going back in time. */
  #forgotten: Slot[] = [];
  #clearedEpoch = 0;
  #movedAt = -Infinity;

  constructor(tier: Tier, settings: DecidingSettings, prefix: string, location: string) {
    this.#tier = tier;
    this.#settings = settings;
    this.#prefix = prefix;
    this.#location = location;
  }

  /** Reads overtake each other. A step back is believed only from one that was asked for after the last change was known. */
  see(handover: Handover | undefined, askedAt: number): void {
    const before = this.handover;
    const order = compareHandovers(handover, before);
    if (order < 0 && askedAt < this.#movedAt) return;
    if (order !== 0) this.#movedAt = performance.now();
    this.handover = handover;
    if (
      before?.epoch === handover?.epoch &&
      (before?.state === handover?.state || (isLive(before) && isLive(handover)))
    )
      return;
    if (this.decider) this.#former.push(this.decider);
    if (this.decider && order < 0) this.#forgotten.push(this.decider.slot);
    this.decider = undefined;
    if (!handover || handover.state === 'opening') return;
    const { location, epoch } = handover;
    if (handover.state !== 'kept')
      this.decider = new Decider(this.slotOf(epoch), this.#tier.record, location, this.#settings.backlogMax);
    this.#tier.notify('store:decider', { location, decider: this.decider ? 'redis' : 'record', epoch });
  }

  slotOf(epoch: number): Slot {
    return new Slot(this.#tier.redis, this.#prefix, this.#location, epoch);
  }

  async refresh(): Promise<void> {
    const askedAt = performance.now();
    this.see((await this.#tier.record.handovers.list(this.#location))[0], askedAt);
  }

  /** Takes steps until none is left. One call at a time. */
  async tend(aims: Aims): Promise<void> {
    const goal: Goal = { ...aims };
    for (let steps = 0; await this.#step(goal); steps++) {
      if (steps === STEPS_MAX) throw new KucunError('UNAVAILABLE', 'The handover keeps changing. Try again.');
    }
    await this.#accountForFormer();
  }

  /** Ends the epoch without Redis. What no other process drains is lost, and reported once Redis can be reached. */
  async fence(): Promise<void> {
    await this.refresh();
    for (let seen = this.handover; seen?.state !== 'kept'; seen = this.handover) {
      if (seen?.state === 'closing') {
        await sleep(FORCE_GRACE_MS);
        await this.refresh();
      }
      if (compareHandovers(seen, this.handover) === 0) await this.#change(seen, stepBack(seen));
    }
    await this.#accountForFormer();
  }

  /** True if there may be more to do. */
  async #step(goal: Goal): Promise<boolean> {
    const { handover, decider } = this;
    if (this.#forgotten[0]) return this.#clearForgotten(this.#forgotten[0]);
    if (goal.takeBack && handover?.state !== 'closing' && handover?.state !== 'kept')
      return this.#change(handover, stepBack(handover));
    if (handover && decider) return this.#stepLive(handover, decider, goal);
    if (handover?.state === 'opening') return this.#open(handover);
    const opens = handover ? goal.open === 'always' : goal.open !== undefined;
    if (handover && (opens || this.#tier.redis.isReady)) await this.#clear(handover);
    if (!opens) return false;
    // Never hand a location to a Redis that is not there.
    await this.slotOf(0).levels([]);
    return this.#change(handover, { epoch: (handover?.epoch ?? 0) + 1, state: 'opening' });
  }

  async #change(from: Handover | undefined, to: HandoverStage): Promise<true> {
    await this.#tier.record.handovers.change(this.#location, from, to);
    await this.refresh();
    return true;
  }

  /** Redis must know the ids of the last window. If they are too many to copy, it asks the record until they are old. */
  async #open(handover: Handover): Promise<true> {
    const { epoch } = handover;
    const { replayWindowMs } = this.#settings;
    const recent = await this.#tier.record.handovers.recentRecords(this.#location, replayWindowMs);
    const opened = await this.slotOf(epoch).open(recent ?? [], recent ? 0 : replayWindowMs);
    if (epoch > 1) await this.slotOf(epoch - 1).remove();
    return this.#change(handover, opened ? { epoch, state: 'open' } : successorOf(handover));
  }

  async #stepLive(handover: Handover, decider: Decider, goal: Goal): Promise<boolean> {
    const { slot, lastWrite } = decider;
    const { drain, replayWindowMs } = this.#settings;
    if (handover.state === 'closing') await slot.close();
    const state = await slot.inspect(handover, replayWindowMs, drain ? DRAINER_MS : 0);
    if (!state.follows) return this.#afterBreak(handover, decider, state);
    // Others have written over a batch of ours that Redis lost. The stream is whole, so it is drained as usual.
    const lostOwn = state.lastWrite < lastWrite;
    if (lostOwn && !state.closed) return slot.close().then(() => true);
    if (!lostOwn) decider.confirm(Math.min(handover.drained, lastWrite));
    this.hasBacklog = state.sequence > handover.drained;
    // A turn drains what is there when it starts, so that it ends however busy the location is.
    if (goal.drainTo === Infinity || (goal.drainTo === undefined && state.drains)) goal.drainTo = state.sequence;
    if (this.hasBacklog && (state.closed || handover.drained < (goal.drainTo ?? 0))) return this.#drain(slot, handover);
    if (state.closed) return this.#end(handover, decider);
    if (!this.hasBacklog && state.soonestDue <= state.now) {
      await slot.setSoonestDue(state.sequence, (await this.#tier.record.handovers.soonestDue()) ?? NEVER);
    }
    return false;
  }

  async #drain(slot: Slot, handover: Handover): Promise<true> {
    const drained = await drainSome(this.#tier, slot, handover);
    if (drained) this.see(drained, -Infinity);
    if (this.handover !== drained) await this.refresh();
    return true;
  }

  /** The stream does not go on where the record has got to. */
  async #afterBreak(seen: Handover, decider: Decider, state: SlotState): Promise<true> {
    // Another process may only have drained further, or ended the epoch.
    await this.refresh();
    if (compareHandovers(this.handover, seen) !== 0) return true;
    const { slot } = decider;
    await slot.close();
    if (!(await salvage(this.#tier, slot, seen))) return true;
    const from = state.head && state.drained > seen.drained ? 'record' : 'redis';
    return this.#end(seen, decider, { from, missing: await missingRecords(this.#tier, slot) });
  }

  async #end(handover: Handover, decider: Decider, loss?: Loss): Promise<true> {
    await this.#change(handover, successorOf(handover));
    // It went from open to closing meanwhile, so it has not ended yet.
    if (this.decider === decider) return true;
    await this.#accountForFormer(loss);
    await decider.slot.remove();
    this.#clearedEpoch = handover.epoch;
    return true;
  }

  /** An epoch that was fenced may have left commands in Redis that will never reach the record. */
  async #clear({ epoch }: Handover): Promise<void> {
    if (this.#clearedEpoch === epoch) return;
    await this.#abandon(this.slotOf(epoch), 'redis');
    this.#clearedEpoch = epoch;
  }

  async #clearForgotten(slot: Slot): Promise<true> {
    await this.#abandon(slot, 'record');
    this.#forgotten = this.#forgotten.filter((other) => other !== slot);
    return true;
  }

  async #abandon(slot: Slot, from: Loss['from']): Promise<void> {
    await slot.close();
    const missing = await missingRecords(this.#tier, slot);
    if (missing.length > 0 || from === 'record') await this.#accountForFormer({ from, missing });
    await slot.remove();
  }

  /** Reports a loss, together with all that this process was told `ok` for in ended epochs and the record lacks. */
  async #accountForFormer(loss?: Loss): Promise<void> {
    const former = [...this.#former];
    const own = await missingFrom(
      this.#tier.record,
      former.flatMap((decider) => decider.unconfirmedWitnesses()),
    );
    this.#former = this.#former.filter((decider) => !former.includes(decider));
    if (!loss && own.length === 0) return;
    const missing = new Map<string, CommandName>(
      [...own, ...(loss?.missing ?? [])].map((name) => [JSON.stringify(name), name]),
    );
    this.#tier.notify('store:lost', {
      from: loss?.from ?? 'redis',
      location: this.#location,
      missing: [...missing.values()],
    });
  }
}
