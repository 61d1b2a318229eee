import { type ConsumeOptions, KucunError, type QueueMessage } from '@kucun/core';
import { chunks, onAbort, pause } from '@kucun/core/adapter';
import { type Consumer, type Driver, type Fetched, type FetchedMessage, fromDriver } from './client.ts';
import { groupIdOf } from './topics.ts';

const AFTER_FAILED_BATCH_MS = 500;
/** A fetch with nothing to give is also how long stopping takes. */
const FETCH_WAIT_MS = 100;

function toMessage({ key, value, offset }: FetchedMessage): QueueMessage {
  return { key: key?.toString() ?? '', value: value?.toString() ?? '', offset: Number(offset) };
}

/** One membership of a consumer group, from joining until the signal fires or the driver gives up. */
export class Member {
  readonly #consumer: Consumer;
  readonly #options: Required<ConsumeOptions>;
  readonly #claimTtlMs: number;
  /** The batches under way. */
  readonly #batches: Set<AbortController> = new Set();
  #silence: NodeJS.Timeout | undefined;
  #heardAt = 0;

  constructor(driver: Driver, options: Required<ConsumeOptions>, claimTtlMs: number) {
    this.#options = options;
    this.#claimTtlMs = claimTtlMs;
    this.#consumer = driver.consumer({
      groupId: groupIdOf(options),
      sessionTimeout: claimTtlMs,
      heartbeatInterval: claimTtlMs / 10,
      maxWaitTimeInMs: FETCH_WAIT_MS,
      allowAutoTopicCreation: false,
      // The driver's own restart would outlive the signal.
      retry: { retries: 3, restartOnFailure: async (): Promise<boolean> => false },
    });
  }

  async run(): Promise<void> {
    const { topic, signal, concurrency } = this.#options;
    const consumer = this.#consumer;
    let end: (failure?: unknown) => void = () => {};
    const ended = new Promise<unknown>((resolve) => {
      end = resolve;
    });
    consumer.on(consumer.events.CRASH, ({ payload }) => end(payload.error));
    for (const event of [consumer.events.GROUP_JOIN, consumer.events.HEARTBEAT])
      consumer.on(event, () => this.#heard());
    const forget = onAbort(signal, () => {
      this.#interrupt(signal.reason);
      end();
    });
    try {
      await consumer.connect();
      await consumer.subscribe({ topics: [topic], fromBeginning: true });
      const eachBatch = (fetched: Fetched): Promise<void> => this.#handleAll(fetched);
      // It commits only what was resolved.
      await consumer.run({ eachBatch, eachBatchAutoResolve: false, partitionsConsumedConcurrently: concurrency });
      const failure = await ended;
      if (failure) throw failure;
    } catch (error) {
      throw fromDriver(error);
    } finally {
      forget();
      await consumer.disconnect().catch(() => {});
      clearTimeout(this.#silence);
    }
  }

  /** The broker counts from when it got the heartbeat, so give up well before it would. */
  #heard(): void {
    this.#heardAt = performance.now();
    clearTimeout(this.#silence);
    this.#silence = setTimeout(() => this.#lose(undefined), this.#claimTtlMs * 0.8).unref();
  }

  #lose(cause: unknown): void {
    const message = `Another consumer may have been given this partition of ${this.#options.topic}.`;
    this.#interrupt(new KucunError('LEASE_LOST', message, { cause }));
  }

  #interrupt(reason: unknown): void {
    for (const batch of this.#batches) batch.abort(reason);
  }

  /** What is left unresolved is fetched again, before anything later. */
  async #handleAll(fetched: Fetched): Promise<void> {
    const { signal, batchSizeMax } = this.#options;
    const over = new AbortController();
    const beat = (): Promise<void> => fetched.heartbeat().catch((error: unknown) => this.#lose(error));
    const heartbeat = setInterval(beat, this.#claimTtlMs / 10);
    this.#batches.add(over);
    try {
      for (const messages of chunks(fetched.batch.messages, batchSizeMax)) {
        // After a freeze, this may run before the timer does.
        const silent = performance.now() - this.#heardAt > this.#claimTtlMs * 0.8;
        if (silent || signal.aborted || over.signal.aborted) return;
        if (!(await this.#handle(fetched.batch.partition, messages, over.signal))) return;
        fetched.resolveOffset(messages.at(-1)?.offset as string);
        await fetched.commitOffsetsIfNecessary(fetched.uncommittedOffsets());
      }
    } finally {
      clearInterval(heartbeat);
      this.#batches.delete(over);
    }
  }

  async #handle(partition: number, messages: readonly FetchedMessage[], signal: AbortSignal): Promise<boolean> {
    try {
      await this.#options.handle({ partition, messages: messages.map(toMessage), signal });
      return true;
    } catch (error) {
      if (!this.#options.signal.aborted) this.#options.onError(error);
      await pause(AFTER_FAILED_BATCH_MS, signal);
      return false;
    }
  }
}
