import type { Listener } from '../support/emitter.ts';

interface Source<Name, Payload> {
  on(name: Name, listener: Listener<Payload>): unknown;
  off(name: Name, listener: Listener<Payload>): unknown;
}

/** Listeners on several parts that are all taken off at once. */
export class Subscriptions {
  readonly #undo: (() => unknown)[] = [];

  /** Does nothing for a part that the host has not composed. */
  on<Name extends string, Payload>(
    source: NoInfer<Source<Name, Payload>> | undefined,
    name: Name,
    listener: Listener<Payload>,
  ): void {
    source?.on(name, listener);
    this.#undo.push(() => source?.off(name, listener));
  }

  add(undo: () => unknown): void {
    this.#undo.push(undo);
  }

  end(): void {
    for (const undo of this.#undo.splice(0)) undo();
  }
}
