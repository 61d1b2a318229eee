import { KucunError } from '@kucun/core';
import { messageOf } from '@kucun/core/adapter';

/** Replies that Redis gives before a command, or a script's first write, has changed anything. */
const REFUSAL = /^(BUSY|CROSSSLOT|LOADING|MASTERDOWN|MISCONF|NOAUTH|NOREPLICAS|OOM|READONLY) /;

export function isRefusal(error: unknown): boolean {
  return REFUSAL.test(messageOf(error));
}

/** Tells Redis's failures from those of the record behind it. */
export function isRedisFailure(error: unknown): boolean {
  return messageOf(error).startsWith('Redis failed');
}

export function isScriptMissing(error: unknown): boolean {
  return messageOf(error).startsWith('NOSCRIPT');
}

export function unavailable(cause: unknown): KucunError {
  return failure('UNAVAILABLE', cause, 'Nothing was written; try again.');
}

export function outcomeUnknown(cause: unknown): KucunError {
  return failure('OUTCOME_UNKNOWN', cause, 'It may have been written: send the same command with the same id again.');
}

function failure(code: 'UNAVAILABLE' | 'OUTCOME_UNKNOWN', cause: unknown, advice: string): KucunError {
  // ioredis hangs the command's arguments on its errors: the host's data, or the password of a failed AUTH.
  const bare = Object.assign(new Error(messageOf(cause)), { name: cause instanceof Error ? cause.name : 'Error' });
  return new KucunError(code, `Redis failed (${bare.message}). ${advice}`, { cause: bare });
}
