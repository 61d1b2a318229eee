import type { Parts } from '@kucun/core';
import { atMost, membersOf, parseCursor, readVitals, VITALS_TIMEOUT_MS, type Vitals } from '@kucun/core/adapter';

const SAMPLES_KEPT = 360;

/** A part that did not answer leaves a gap. The health check says why. */
export interface Sample {
  at: number;
  /** In the journal, from all processes. */
  entries: number | undefined;

  /** By account, and by replicator and sink. */
  lagsMs: Map<string, number>;
}

async function entriesOf({ ledger }: Parts): Promise<number | undefined> {
  const asking = Promise.all(membersOf(ledger.store).map(({ journal }) => journal.head()));
  const heads = await atMost(VITALS_TIMEOUT_MS, asking).catch(() => undefined);
  return heads?.reduce((sum, head) => sum + parseCursor(head).position, 0);
}

function lagsOf({ sync, sinks }: Vitals): Map<string, number> {
  const lagsMs = new Map(sync?.platforms.map(({ platform, lagMs }) => [platform, lagMs]));
  for (const { replicator, sink, lagMs } of sinks)
    if (lagMs !== undefined) lagsMs.set(`${replicator} → ${sink}`, lagMs);
  return new Map([...lagsMs].sort());
}

/** The figures behind the overview's charts, kept in this process. */
export class Pulse {
  /** Oldest first. */
  samples: readonly Sample[] = [];
  readonly #parts: Parts;
  readonly #everyMs: number;
  #sampling: Promise<Vitals> | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(parts: Parts, everyMs: number) {
    this.#parts = parts;
    this.#everyMs = everyMs;
  }

  /** However many are looking, the charts get about one point a period. */
  take(): Promise<Vitals> {
    this.#sampling ??= this.#sample().finally(() => {
      this.#sampling = undefined;
    });
    return this.#sampling;
  }

  async start(): Promise<void> {
    this.#timer ??= setInterval(() => void this.take(), this.#everyMs).unref();
    await this.take();
  }

  async stop(): Promise<void> {
    clearInterval(this.#timer);
    this.#timer = undefined;
    await this.#sampling;
  }

  async #sample(): Promise<Vitals> {
    const [vitals, entries] = await Promise.all([readVitals(this.#parts), entriesOf(this.#parts)]);
    const sample: Sample = { at: Date.now(), entries, lagsMs: lagsOf(vitals) };
    const recent = this.samples.filter(({ at }) => at > sample.at - SAMPLES_KEPT * this.#everyMs);
    if (sample.at - (recent.at(-1)?.at ?? 0) >= 0.8 * this.#everyMs) this.samples = [...recent, sample];
    return vitals;
  }
}
