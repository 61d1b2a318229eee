import crypto from 'node:crypto';
import { syncBuiltinESMExports } from 'node:module';
import timers from 'node:timers/promises';
import type { Scheduler } from './scheduler.ts';
import { sleep, Timer } from './timers.ts';

export type Replacement = readonly [target: object, members: Record<string, unknown>];

const RealDate = Date;

function timeOf(scheduler: Scheduler): Replacement[] {
  const now = (): number => scheduler.date + scheduler.current.skewMs;
  const clear = (timer: Timer | undefined): void => timer?.clear();
  function timeout(delayMs: number): AbortSignal {
    const controller = new AbortController();
    new Timer(scheduler, () => controller.abort({ name: 'TimeoutError' }), delayMs).unref();
    return controller.signal;
  }
  const globals = {
    setTimeout: (callback: () => void, delayMs = 0): Timer => new Timer(scheduler, callback, delayMs),
    setInterval: (callback: () => void, delayMs = 0): Timer => new Timer(scheduler, callback, delayMs, true),
    setImmediate: (callback: () => void): Timer => new Timer(scheduler, callback, undefined),
    clearTimeout: clear,
    clearInterval: clear,
    clearImmediate: clear,
    Date: new Proxy(RealDate, {
      construct: (_, parts: [number]): Date => new RealDate(...(parts.length > 0 ? parts : ([now()] as [number]))),
    }),
  };
  const promised = {
    setTimeout: (delayMs = 0, _?: undefined, options?: { signal?: AbortSignal }): Promise<void> =>
      sleep(scheduler, delayMs, options?.signal),
    setImmediate: (): Promise<void> => sleep(scheduler, undefined),
  };
  return [
    [globalThis, globals],
    [timers, promised],
    [RealDate, { now }],
    [performance, { now: (): number => scheduler.now }],
    [AbortSignal, { timeout }],
  ];
}

function chanceOf({ random }: Scheduler): Replacement[] {
  const randomBytes = (size: number): Buffer => Buffer.allocUnsafe(size).map(() => random.between(0, 255)) as Buffer;
  const randomUUID = (): string =>
    randomBytes(16)
      .toString('hex')
      .replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
  const randomInt = (min: number, end?: number): number =>
    end === undefined ? random.between(0, min - 1) : random.between(min, end - 1);
  return [
    [Math, { random: (): number => random.next() }],
    [crypto, { randomBytes, randomUUID, randomInt }],
  ];
}

/** Puts every source of time and chance under the scheduler. The function returned puts Node's own back. */
export function takeOver(scheduler: Scheduler, more: readonly Replacement[]): () => void {
  const replacements = [...timeOf(scheduler), ...chanceOf(scheduler), ...more];
  const originals = replacements.map(
    ([target, members]): Replacement => [
      target,
      Object.fromEntries(Object.keys(members).map((name) => [name, Reflect.get(target, name)])),
    ],
  );
  const assign = (all: readonly Replacement[]): void => {
    for (const [target, members] of all) Object.assign(target, members);
    syncBuiltinESMExports();
  };
  assign(replacements);
  return (): void => assign(originals);
}
