import { onAbort } from '../support/waiting.ts';

/** Lets tasks wait for a condition that others change. */
export class Bell {
  readonly #waiting: Set<() => void> = new Set();

  ring(): void {
    for (const check of this.#waiting) check();
  }

  async until(holds: () => boolean, signal: AbortSignal): Promise<void> {
    if (!holds()) await this.#wait(holds, signal);
    signal.throwIfAborted();
  }

  /** Ends at the next ring, after the time or with the signal. */
  async nap(waitMs: number, signal: AbortSignal): Promise<void> {
    const timer = setTimeout(() => this.ring(), waitMs);
    await this.#wait(() => true, signal);
    clearTimeout(timer);
  }

  async #wait(holds: () => boolean, signal: AbortSignal): Promise<void> {
    let check = (): void => {};
    let forget = (): void => {};
    await new Promise<void>((resolve) => {
      check = (): void => void (holds() && resolve());
      this.#waiting.add(check);
      forget = onAbort(signal, resolve);
    });
    this.#waiting.delete(check);
    forget();
  }
}
