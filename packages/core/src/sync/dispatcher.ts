import type { Operation } from '../platform/protocol.ts';
import { repeat } from './context.ts';
import { Sender, type SenderParts } from './sender.ts';
import { type Lane, type Slot, stranded } from './slot.ts';
import { partsOf, prefixOf } from './table.ts';

/** For work that other processes queue. This process's own is heard of at once. */
const POLL_MS = 250;
const SWEEP_EVERY_MS = 10_000;

/** Keeps a sender for each account and operation that has work, so that none waits for another. One lease long. */
export class Dispatcher {
  readonly #parts: SenderParts;
  readonly #signal: AbortSignal;
  readonly #senders: Map<string, Sender> = new Map();
  readonly #running: Promise<void>[] = [];
  #sweepAt = 0;

  constructor(parts: Omit<SenderParts, 'onBreak'>, signal: AbortSignal) {
    const onBreak = (): void => {
      this.#sweepAt = 0;
    };
    this.#parts = { ...parts, onBreak };
    this.#signal = signal;
  }

  async run(): Promise<void> {
    const { context } = this.#parts;
    const onWritten = (slots: readonly Slot[]): void => {
      for (const { lane, platform, operation, shop, dueAt = 0 } of slots) {
        if (lane) this.#note(lane, platform, operation, shop, dueAt);
      }
    };
    context.slots.onWritten = onWritten;
    await repeat(context, 'looking for changes to send', this.#signal, () => this.#poll());
    if (context.slots.onWritten === onWritten) context.slots.onWritten = undefined;
    await Promise.all(this.#running);
  }

  async #poll(): Promise<number> {
    const isSweeping = performance.now() >= this.#sweepAt;
    if (isSweeping) this.#sweepAt = performance.now() + SWEEP_EVERY_MS;
    for (const { line, at } of await this.#parts.context.settings.store.lines('queue', prefixOf('send'))) {
      const [, lane, platform, operation, shop] = partsOf(line) as [string, Lane, string, Operation, string];
      if (lane === 'flying' && isSweeping) await this.#rescue(line);
      this.#note(lane, platform, operation, shop, at);
    }
    return POLL_MS;
  }

  /** Queues again what a dead worker was sending. */
  async #rescue(line: string): Promise<void> {
    const { context, deliveries } = this.#parts;
    const now = await context.now();
    const rescue = (slot: Slot): Slot | undefined =>
      slot.lane === 'flying' && !deliveries.flying.has(slot.flight?.id ?? -1) && !this.#signal.aborted
        ? stranded(slot, now)
        : undefined;
    for await (const page of context.slots.walk('queue', { line })) await context.slots.update(page, rescue);
  }

  #note(lane: Lane, platform: string, operation: Operation, shop: string, at: number): void {
    if (lane === 'flying' || this.#signal.aborted) return;
    const name = `${operation} ${platform}`;
    let sender = this.#senders.get(name);
    if (!sender) {
      sender = new Sender(this.#parts, platform, operation);
      this.#senders.set(name, sender);
      this.#running.push(sender.run(this.#signal));
    }
    sender.note(lane, shop, at);
  }
}
