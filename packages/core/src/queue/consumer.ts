import { randomInt, randomUUID } from 'node:crypto';
import pRetry from 'p-retry';
import { onAbort, pause } from '../support/waiting.ts';
import { leaseLost } from '../tasks/claim.ts';
import type { ClaimedBatch, PartitionClaim, QueueLog, QueueSettings } from './log.ts';
import type { ConsumeOptions } from './port.ts';

const BATCH_BYTES_MAX = 4 * 2 ** 20;
const AFTER_FAULTS = { retries: Number.POSITIVE_INFINITY, minTimeout: 20, maxTimeout: 2000, randomize: true };

/** Handles one batch at a time. A partition is claimed only for that long, so consumers need no rebalancing. */
export class Consumer {
  readonly #log: QueueLog;
  readonly #settings: QueueSettings;
  readonly #options: Required<ConsumeOptions>;
  #first: number;

  constructor(log: QueueLog, settings: QueueSettings, options: Required<ConsumeOptions>) {
    this.#log = log;
    this.#settings = settings;
    this.#options = options;
    this.#first = randomInt(settings.partitions);
  }

  async run(): Promise<void> {
    const { signal } = this.#options;
    while (!signal.aborted) {
      // One name through all tries, so that a claim whose reply was lost is found again.
      const claim = randomUUID();
      const turn = (): Promise<boolean> => this.#turn(claim).catch((error: unknown) => this.#fail(error));
      const busy = await pRetry(turn, { ...AFTER_FAULTS, signal }).catch(() => true);
      await pause(busy ? 0 : this.#settings.pollMs, signal);
    }
  }

  #fail(error: unknown): never {
    if (!this.#options.signal.aborted) this.#options.onError(error);
    // p-retry gives up on a TypeError.
    throw new Error('The turn failed.');
  }

  async #turn(claim: string): Promise<boolean> {
    const { topic, group, batchSizeMax: limit } = this.#options;
    const askedAt = performance.now();
    const batch = await this.#log.take({ topic, group, claim, first: this.#first, limit, bytesMax: BATCH_BYTES_MAX });
    if (!batch) return false;
    this.#first = (batch.partition + 1) % this.#settings.partitions;
    const held: PartitionClaim = { topic, group, claim, partition: batch.partition };
    let handled = false;
    try {
      await this.#handle(held, batch, askedAt);
      handled = true;
    } finally {
      await this.#log.settle(held, handled);
    }
    return true;
  }

  async #handle(held: PartitionClaim, batch: ClaimedBatch, askedAt: number): Promise<void> {
    const { signal } = this.#options;
    const over = new AbortController();
    const forget = onAbort(signal, () => over.abort(signal.reason));
    const stopRenewing = this.#keep(held, askedAt, () => over.abort(leaseLost(`${held.topic}:${held.partition}`)));
    try {
      over.signal.throwIfAborted();
      await this.#options.handle({ ...batch, signal: over.signal });
    } finally {
      stopRenewing();
      forget();
    }
  }

  /** The term is counted from before each request, so that `lost` is called before another can take over. */
  #keep(held: PartitionClaim, askedAt: number, lost: () => void): () => void {
    const { claimTtlMs } = this.#settings;
    const expireFrom = (from: number): NodeJS.Timeout => setTimeout(lost, from + claimTtlMs * 0.95 - performance.now());
    let expiry: NodeJS.Timeout | undefined = expireFrom(askedAt);
    const renew = async (): Promise<void> => {
      const from = performance.now();
      if (!(await this.#log.renew(held))) return expiry && lost();
      clearTimeout(expiry);
      expiry &&= expireFrom(from);
    };
    const heartbeat = setInterval(() => renew().catch(() => {}), claimTtlMs / 3);
    return (): void => {
      clearInterval(heartbeat);
      clearTimeout(expiry);
      expiry = undefined;
    };
  }
}
