import { setTimeout as sleep } from 'node:timers/promises';
import { type NewMessage, partitionOf, type Queue, type QueueBatch } from '../queue/port.ts';
import { sharedRuns } from '../support/batcher.ts';
import { chunks, groupBy } from '../support/pages.ts';
import { allEnded, onAbort, pause, within } from '../support/waiting.ts';
import type { Entry } from './entries.ts';
import type { Lane } from './lane.ts';
import type { Route } from './options.ts';
import type { Outlet } from './outbox.ts';
import type { Link, Receipt, Receipts } from './records.ts';
import type { Row } from './source.ts';

const GROUP = 'sink';
const LOOK_MS = 20;
const MESSAGES_MAX = 64;
const WRITES_MAX = 2000;
const CONSUMERS = 8;
/** How long a consumer that is stopping waits for the sink. */
const GRACE_MS = 5000;
/** How long few rows wait for more: the publisher's for the next changes, and a partition's for the other partitions'. */
const GATHER_MS = 10;
/** With fewer rows, a publish or a write is mostly overhead. */
const FEW_ROWS = 500;
/** Characters; under the megabyte that Kafka takes by default, at three bytes each. */
const MESSAGE_LENGTH = 300_000;

type Packed = [id: string, version: number, row: Row | null, moved: boolean, fault?: string];

/** Each names the one before it in its partition, so a consumer can tell that one is missing. */
interface Envelope {
  readonly stamp: number;
  readonly after: Link;
  readonly freshAt?: number;
  readonly entries: readonly Packed[];
}

/** A batch of one partition, opened. */
interface Delivery extends Omit<QueueBatch, 'messages'> {
  readonly envelopes: readonly Envelope[];
}

function topicOf({ replicator, name }: Route): string {
  return `replicator.${replicator}.${name}`;
}

function packed({ id, version, row, moved = false, fault }: Entry): Packed {
  return fault === undefined ? [id, version, row, moved] : [id, version, row, moved, fault];
}

/** At least one, for a heartbeat. */
function parcelsOf(entries: readonly Entry[]): Entry[][] {
  const parcels: Entry[][] = [[]];
  let length = 0;
  for (const entry of entries) {
    if (length > 0 && length + entry.bytes > MESSAGE_LENGTH) {
      parcels.push([]);
      length = 0;
    }
    parcels.at(-1)?.push(entry);
    length += entry.bytes;
  }
  return parcels;
}

export class QueueOutlet implements Outlet {
  readonly concurrency: number = 1;
  /** Only what the queue has acknowledged. */
  links: readonly Link[];
  readonly #lane: Lane;
  readonly #signal: AbortSignal;
  #stamp: number;

  private constructor(lane: Lane, links: readonly Link[], stamp: number, signal: AbortSignal) {
    this.#lane = lane;
    this.links = links;
    this.#stamp = stamp;
    this.#signal = signal;
  }

  /** `stamp` is above those of all earlier runs. */
  static async open(lane: Lane, saved: readonly Link[], stamp: number, signal: AbortSignal): Promise<QueueOutlet> {
    const queue = lane.route.queue as Queue;
    const topic = topicOf(lane.route);
    await queue.addGroup({ topic, group: GROUP });
    const links = Array.from({ length: await queue.partitions(topic) }, (_, index): Link => saved[index] ?? [0, 0]);
    return new QueueOutlet(lane, links, stamp, signal);
  }

  async send(entries: readonly Entry[], freshAt: number | undefined): Promise<void> {
    // A message that the queue refuses would block all behind it. Versions make it safe for a row to go ahead.
    const isLarge = ({ bytes }: Entry): boolean => bytes > MESSAGE_LENGTH;
    await this.#lane.write(entries.filter(isLarge));
    await this.#publish(
      entries.filter((entry) => !isLarge(entry)),
      freshAt,
    );
  }

  async #publish(entries: readonly Entry[], freshAt: number | undefined): Promise<void> {
    const links = [...this.links];
    const groups = groupBy(entries, ({ id, key = id }) => partitionOf(key, links.length));
    const messages: NewMessage[] = [];
    for (const partition of freshAt === undefined ? groups.keys() : links.keys()) {
      const parcels = parcelsOf(groups.get(partition) ?? []);
      for (const [index, parcel] of parcels.entries()) {
        const after = links[partition] as Link;
        const stamp = ++this.#stamp;
        const fresh = index === parcels.length - 1 ? freshAt : undefined;
        const envelope: Envelope = { stamp, after, freshAt: fresh, entries: parcel.map(packed) };
        messages.push({ key: '', partition, value: JSON.stringify(envelope) });
        links[partition] = [stamp, parcel.some(({ read }) => read) ? stamp : after[1]];
      }
    }
    const { route } = this.#lane;
    if (messages.length === 0) return;
    const nextAt = performance.now() + GATHER_MS;
    await route.queue?.publish(topicOf(route), messages, { signal: this.#signal });
    this.links = links;
    if (entries.length < FEW_ROWS) await pause(nextAt - performance.now(), this.#signal);
  }

  /** If the last message was lost, the next heartbeat ends the wait, and orders the mending before it does. */
  async arrived(signal: AbortSignal): Promise<void> {
    const { links } = this;
    const areThere = (receipts: Receipts): boolean =>
      links.every(([stamp], partition) => (receipts[partition]?.stamp ?? 0) >= stamp);
    while (!areThere(await this.#lane.records.receipts())) await sleep(LOOK_MS, undefined, { signal });
  }
}

/** Whether messages are left in partitions that nobody reads now, as after `queue` was taken out of the options. */
export async function isStranded({ route, records }: Lane, links: readonly Link[] = []): Promise<boolean> {
  if (links.length === 0) return false;
  const partitions = (await route.queue?.partitions(topicOf(route))) ?? 0;
  const receipts = await records.receipts();
  return links.some(([stamp], partition) => partition >= partitions && stamp > (receipts[partition]?.stamp ?? 0));
}

/** A message that is not ours counts as missing, if it stands for one of ours, and so blocks nothing. */
function opened({ value }: { value: string }): Envelope[] {
  try {
    const envelope = JSON.parse(value) as Envelope;
    return Array.isArray(envelope.entries) && Array.isArray(envelope.after) ? [envelope] : [];
  } catch {
    return [];
  }
}

function newestOf(envelopes: readonly Envelope[]): Entry[] {
  const newest = new Map<string, Entry>();
  for (const { entries } of envelopes) {
    for (const [id, version, row, moved, fault] of entries) {
      if (version > (newest.get(id)?.version ?? 0)) newest.set(id, { id, version, row, moved, fault, bytes: 0 });
    }
  }
  return [...newest.values()];
}

async function mend({ records, herald }: Lane, partition: number, seen: Receipt, lastRead: number): Promise<void> {
  if (lastRead > seen.stamp) await records.order({ kind: 'copy', needed: true });
  else await records.rewindTo(seen.freshAt ?? 0, true);
  herald.alert('lost', `found that the queue lost messages in partition ${partition}, and is sending them again.`);
}

async function write(lane: Lane, deliveries: readonly Delivery[]): Promise<void> {
  for (const entries of chunks(newestOf(deliveries.flatMap(({ envelopes }) => envelopes)), WRITES_MAX)) {
    if (deliveries.every(({ signal }) => signal.aborted)) throw deliveries[0]?.signal.reason;
    await lane.write(entries);
  }
}

/** Writes the rows, has what was lost before them sent again, and notes how far each partition has come. */
async function receive(lane: Lane, deliveries: readonly Delivery[]): Promise<void> {
  const [, saved] = await allEnded([write(lane, deliveries), lane.records.receipts()]);
  const receipts = new Map<number, Receipt>();
  for (const { partition, envelopes } of deliveries) {
    let seen: Receipt = receipts.get(partition) ?? saved[partition] ?? { stamp: 0 };
    for (const { stamp, after, freshAt } of envelopes) {
      if (after[0] > seen.stamp) await mend(lane, partition, seen, after[1]);
      if (stamp > seen.stamp) seen = { stamp, freshAt: freshAt ?? seen.freshAt };
    }
    receipts.set(partition, seen);
  }
  await lane.records.saveReceipts(receipts);
}

/** Gives up soon after the signal, so that a sink that does not answer cannot hold up `stop()`. */
function unlessAbandoned(work: Promise<void>, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    const forget = onAbort(signal, () => within(GRACE_MS, work, 'no answer from the sink').catch(reject));
    work.then(resolve, reject).finally(forget);
  });
}

/** Writes the queue's messages to the sink, until the signal fires. Small batches of all partitions share their writes. */
export async function consume(lane: Lane, signal: AbortSignal): Promise<void> {
  const shared = sharedRuns<Delivery>((deliveries) => receive(lane, deliveries), GATHER_MS);
  const handle = ({ partition, messages, signal }: QueueBatch): Promise<void> => {
    const delivery: Delivery = { partition, envelopes: messages.flatMap(opened), signal };
    const rows = delivery.envelopes.reduce((sum, { entries }) => sum + entries.length, 0);
    return unlessAbandoned(rows < FEW_ROWS ? shared.call(delivery) : receive(lane, [delivery]), signal);
  };
  await lane.route.queue?.consume({
    topic: topicOf(lane.route),
    group: GROUP,
    signal,
    batchSizeMax: MESSAGES_MAX,
    concurrency: CONSUMERS,
    handle,
    onError: (error) => lane.herald.fault('consuming changes', error),
  });
}
