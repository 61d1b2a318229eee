import type { Parts, SyncStatus } from '@kucun/core';
import { atMost, membersOf, parseCursor } from '@kucun/core/adapter';

const SAMPLES_KEPT = 360;
const WAIT_MS = 2000;

/** A part that did not answer leaves a gap. The health check says why. */
export interface Sample {
  at: number;
  /** In the journal, from all processes. */
  entries: number | undefined;
  sync: SyncStatus | undefined;
  /** By account, and by replicator and sink. */
  lagsMs: Map<string, number>;
}

function orNothing<Result>(work: Promise<Result> | undefined): Promise<Result | undefined> | undefined {
  return work && atMost(WAIT_MS, work).catch(() => undefined);
}

async function sampleOf({ ledger, sync: client, replicators = [] }: Parts): Promise<Sample> {
  const [heads, sync, ...sinks] = await Promise.all([
    orNothing(Promise.all(membersOf(ledger.store).map(({ journal }) => journal.head()))),
    orNothing(client?.status()),
    ...replicators.map((replicator) => orNothing(replicator.status())),
  ]);
  const lagsMs = new Map(sync?.platforms.map(({ platform, lagMs }) => [platform, Math.max(lagMs, sync.journalLagMs)]));
  for (const [index, { name }] of replicators.entries()) {
    for (const { sink, lagMs } of sinks[index] ?? []) if (lagMs !== undefined) lagsMs.set(`${name} → ${sink}`, lagMs);
  }
  const entries = heads?.reduce((sum, head) => sum + parseCursor(head).position, 0);
  return { at: Date.now(), entries, sync, lagsMs };
}

/** The figures behind the overview's charts, kept in this process. */
export class Pulse {
  /** Oldest first. */
  samples: readonly Sample[] = [];
  readonly #parts: Parts;
  readonly #everyMs: number;
  #sampling: Promise<Sample> | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(parts: Parts, everyMs: number) {
    this.#parts = parts;
    this.#everyMs = everyMs;
  }

  /** However many are looking, the charts get about one point a period. */
  take(): Promise<Sample> {
    this.#sampling ??= sampleOf(this.#parts)
      .then((sample) => this.#keep(sample))
      .finally(() => {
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

  #keep(sample: Sample): Sample {
    const recent = this.samples.filter(({ at }) => at > sample.at - SAMPLES_KEPT * this.#everyMs);
    if (sample.at - (recent.at(-1)?.at ?? 0) >= 0.8 * this.#everyMs) this.samples = [...recent, sample];
    return sample;
  }
}
