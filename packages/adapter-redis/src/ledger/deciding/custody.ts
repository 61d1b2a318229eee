import { type CommandName, KucunError } from '@kucun/core';
import { type Handover, missingFrom, type StoreEvents } from '@kucun/core/adapter';
import type { Tier } from '../tier.ts';
import { Decider } from './decider.ts';
import { drainSome, missingRecords, salvage } from './drain.ts';
import type { DecidingSettings } from './settings.ts';
import { NEVER, Slot, type SlotState } from './slot.ts';

/** A drainer that dies is replaced after this long. It only saves work: any number may drain at once. */
const DRAINER_MS = 2000;
const STEPS_MAX = 10_000;

export interface Errand {
  /** Drain at least to here, even if another process is the drainer. `Infinity` means all that is there now. */
  readonly drainTo?: number;
  /** Hand the location over if it never was; with `always`, also if it was taken back. */
  readonly open?: 'if-new' | 'always';
  readonly takeBack?: boolean;
}

type Loss = Omit<StoreEvents['store:lost'], 'location'>;

/**
 * Keeps one location's handover in step: opens an epoch, drains it, and ends it on request or after a loss. Every step can be
 * repeated, and taken by several processes at once, so whoever finds one half done finishes it.
 */
export class Custody {
  /** As last read; `undefined` if the location was never handed over. */
  handover: Handover | undefined;
  /** Present while the handover is open. */
  decider: Decider | undefined;
  /** Whether the stream had batches at the last look. */
  hasBacklog = false;
  readonly #tier: Tier;
  readonly #settings: DecidingSettings;
  readonly #location: string;
  readonly #prefix: string;
  /** Deciders of ended epochs whose last batches are still to be looked for in the record. */
  #former: Decider[] = [];
  #clearedEpoch = 0;
  #readAt = -Infinity;

  constructor(tier: Tier, settings: DecidingSettings, prefix: string, location: string) {
    this.#tier = tier;
    this.#settings = settings;
    this.#prefix = prefix;
    this.#location = location;
  }

  /** Takes note of a handover that was read no earlier than `readAt`. */
  see(handover: Handover | undefined, readAt: number): void {
    if (readAt < this.#readAt) return;
    const before = this.handover;
    this.#readAt = readAt;
    this.handover = handover;
    if (before?.epoch === handover?.epoch && before?.state === handover?.state) return;
    if (this.decider) this.#former.push(this.decider);
    this.decider = undefined;
    if (!handover || handover.state === 'opening') return;
    const { location, epoch, state } = handover;
    if (state === 'open')
      this.decider = new Decider(this.slotOf(epoch), this.#tier.record, location, this.#settings.backlogMax);
    this.#tier.notify('store:decider', { location, decider: state === 'open' ? 'redis' : 'record', epoch });
  }

  slotOf(epoch: number): Slot {
    return new Slot(this.#tier.redis, this.#prefix, this.#location, epoch);
  }

  async refresh(): Promise<void> {
    const readAt = performance.now();
    this.see((await this.#tier.record.handovers.list(this.#location))[0], readAt);
  }

  /** Takes steps until none is left. One call at a time. */
  async tend(errand: Errand): Promise<void> {
    const goal = { ...errand };
    for (let steps = 0; await this.#step(goal); steps++) {
      if (steps === STEPS_MAX) throw new KucunError('UNAVAILABLE', 'The handover keeps changing. Try again.');
    }
    await this.#accountForFormer();
  }

  /** Ends the epoch without Redis. What Redis has not drained is lost, and reported once Redis can be reached. */
  async fence(): Promise<void> {
    await this.refresh();
    await this.#change(this.handover, { epoch: this.handover?.epoch ?? 0, state: 'kept' });
    if (this.handover?.state !== 'kept') return this.fence();
    await this.#accountForFormer();
  }

  /** True if there may be more to do. */
  async #step(goal: { -readonly [Key in keyof Errand]: Errand[Key] }): Promise<boolean> {
    const { handover, decider } = this;
    if (handover && decider) return this.#stepOpen(handover, decider, goal);
    if (handover?.state === 'opening') return this.#open(handover);
    const opens = handover ? goal.open === 'always' : goal.open !== undefined;
    if (handover && (opens || this.#tier.redis.isReady)) await this.#clear(handover);
    if (!handover && goal.takeBack) return this.#change(undefined, { epoch: 0, state: 'kept' });
    if (!opens) return false;
    // Never hand a location to a Redis that is not there.
    await this.slotOf(0).levels([]);
    return this.#change(handover, { epoch: (handover?.epoch ?? 0) + 1, state: 'opening' });
  }

  async #change(from: Handover | undefined, to: Pick<Handover, 'epoch' | 'state'>): Promise<true> {
    await this.#tier.record.handovers.change(this.#location, from, to);
    await this.refresh();
    return true;
  }

  /** Redis must know the ids of the last window. If they are too many to copy, it asks the record until they are old. */
  async #open(handover: Handover): Promise<true> {
    const { replayWindowMs } = this.#settings;
    const recent = await this.#tier.record.handovers.recentRecords(this.#location, replayWindowMs);
    await this.slotOf(handover.epoch).open(recent ?? [], recent ? 0 : replayWindowMs);
    await this.slotOf(handover.epoch - 1).remove();
    return this.#change(handover, { epoch: handover.epoch, state: 'open' });
  }

  async #stepOpen(
    handover: Handover,
    decider: Decider,
    goal: { drainTo?: number; takeBack?: boolean },
  ): Promise<boolean> {
    const { slot, lastUnconfirmed } = decider;
    const { drain, replayWindowMs } = this.#settings;
    if (goal.takeBack) await slot.close('kept');
    const state = await slot.inspect(handover, replayWindowMs, drain ? DRAINER_MS : 0);
    if (!state.follows || state.lastWrite < lastUnconfirmed)
      return this.#afterLoss(handover, slot, state, goal.takeBack);
    decider.confirm(Math.min(handover.drained, lastUnconfirmed));
    this.hasBacklog = state.sequence > handover.drained;
    // A turn drains what is there when it starts, so that it ends however busy the location is.
    if (goal.drainTo === Infinity || (goal.drainTo === undefined && state.drains)) goal.drainTo = state.sequence;
    if (this.hasBacklog && (state.closed || handover.drained < (goal.drainTo ?? 0))) return this.#drain(slot, handover);
    if (state.closed) return this.#end(handover, slot, state.closed);
    if (!this.hasBacklog && state.soonestDue <= state.now) {
      await slot.setSoonestDue(state.sequence, (await this.#tier.record.handovers.soonestDue()) ?? NEVER);
    }
    return false;
  }

  async #drain(slot: Slot, handover: Handover): Promise<true> {
    const drained = await drainSome(this.#tier, slot, handover);
    if (drained && this.handover?.epoch === drained.epoch && this.decider) this.see(drained, performance.now());
    else await this.refresh();
    return true;
  }

  async #afterLoss(seen: Handover, slot: Slot, state: SlotState, takesBack = false): Promise<true> {
    // Another process may only have drained further, or ended the epoch.
    await this.refresh();
    const { handover } = this;
    if (handover?.epoch !== seen.epoch || handover.state !== 'open' || handover.mark !== seen.mark) return true;
    const next = takesBack ? 'kept' : (state.closed ?? 'opening');
    await slot.close(next);
    await salvage(this.#tier, slot, handover);
    const from = state.head && state.drained > handover.drained ? 'record' : 'redis';
    return this.#end(handover, slot, next, { from, missing: await missingRecords(this.#tier, slot) });
  }

  /** A new epoch starts empty, so whatever was wrong in Redis goes with the old one. */
  async #end(handover: Handover, slot: Slot, next: Handover['state'], loss?: Loss): Promise<true> {
    await this.#change(handover, { epoch: handover.epoch + (next === 'kept' ? 0 : 1), state: next });
    await this.#accountForFormer(loss);
    await slot.remove();
    this.#clearedEpoch = handover.epoch;
    return true;
  }

  /** An epoch that was fenced may have left commands in Redis that will never reach the record. */
  async #clear({ epoch }: Handover): Promise<void> {
    if (this.#clearedEpoch === epoch) return;
    const slot = this.slotOf(epoch);
    await slot.close('kept');
    const missing = await missingRecords(this.#tier, slot);
    if (missing.length > 0) await this.#accountForFormer({ from: 'redis', missing });
    await slot.remove();
    this.#clearedEpoch = epoch;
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
