import type { Handover, HandoverStage } from '@kucun/core/adapter';

const STATES: readonly Handover['state'][] = ['opening', 'open', 'closing', 'kept'];

/** Below 0 if `left` comes before `right` in a location's life. */
export function compareHandovers(left: Handover | undefined, right: Handover | undefined): number {
  if (!left || !right) return Number(Boolean(left)) - Number(Boolean(right));
  return (
    left.epoch - right.epoch || STATES.indexOf(left.state) - STATES.indexOf(right.state) || left.drained - right.drained
  );
}

/** Whether Redis may hold commands of this epoch for the record. */
export function isLive(stage: HandoverStage | undefined): boolean {
  return stage?.state === 'open' || stage?.state === 'closing';
}

/** The next step of taking a location back. Only an open epoch has anything to drain. */
export function stepBack(stage: HandoverStage | undefined): HandoverStage {
  return { epoch: stage?.epoch ?? 0, state: stage?.state === 'open' ? 'closing' : 'kept' };
}

/** What follows an epoch. A new one starts empty, so whatever was wrong in Redis goes with the old one. */
export function successorOf({ epoch, state }: HandoverStage): HandoverStage {
  return state === 'closing' ? { epoch, state: 'kept' } : { epoch: epoch + 1, state: 'opening' };
}
