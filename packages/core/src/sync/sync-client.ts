import type { PlatformClient, SendResult } from '../platform/client.ts';
import type { Product, ProductChanges } from '../platform/protocol.ts';
import type { Copy } from '../reconciler/copy.ts';
import { Emitter } from '../support/emitter.ts';
import * as input from '../support/input.ts';
import { Accounts } from './accounts.ts';
import { HostCalls, type SyncCall, type SyncCallOptions, type SyncItemResult } from './calls.ts';
import { Connections } from './connections.ts';
import { type Context, sharedClock } from './context.ts';
import { Deliveries } from './delivery.ts';
import type { SyncCounters, SyncEvents } from './events.ts';
import { Failures } from './failures.ts';
import { Follower } from './follower.ts';
import { Inbox, type StuckOrder } from './inbox.ts';
import { type Link, type LinkCommand, Links, type Shop, type ShopFilter, type UnlinkCommand } from './links.ts';
import { type SyncOptions, type SyncSettings, syncSettingsOf } from './options.ts';
import { OrderDesk } from './order-desk.ts';
import { type OrderHandlerOptions, orderHandler } from './order-handler.ts';
import { NO_COUNTS, Progress, type SyncStatus, type WaitOptions } from './progress.ts';
import type { PushHandler } from './pushes.ts';
import { type FullSyncOptions, type PlannedPush, Shelves } from './shelves.ts';
import { slotCodec } from './slot.ts';
import { Table } from './table.ts';
import { TokenDesk, type TokenHandlerOptions } from './token-handler.ts';
import { Valuer } from './valuer.ts';
import { SyncWorker } from './worker.ts';

export type SyncResult = SendResult<SyncItemResult>;

/** Keeps the shelves of any number of platforms equal to a ledger, and brings their orders into it. */
export class SyncClient extends Emitter<SyncEvents> {
  readonly accounts: Accounts;
  readonly failures: Failures;
  /** Reads every shelf back and repairs drift: `createReconciler({ ledger, copies: [sync.copy] })`. */
  readonly copy: Copy;
  readonly #context: Context;
  readonly #connections: Connections;
  readonly #links: Links;
  readonly #calls: HostCalls;
  readonly #inbox: Inbox;
  readonly #shelves: Shelves;
  readonly #progress: Progress;
  readonly #worker: SyncWorker;
  readonly #counters: Map<string, SyncCounters> = new Map();

  constructor(options: SyncOptions) {
    const settings = syncSettingsOf(options);
    super(settings.logger);
    const context = this.#contextOf(settings);
    const connections = new Connections(context);
    const links = new Links(context, connections);
    const valuer = new Valuer(context);
    const deliveries = new Deliveries(context, connections, valuer);
    const follower = new Follower(context, valuer, links);
    const desk = new OrderDesk(context, connections, links);
    const inbox = new Inbox(context, (letter, message) => desk.handle(letter, message));
    const progress = new Progress(context, follower, () => this.#worker.isStarted);
    this.accounts = new Accounts(connections);
    this.failures = new Failures(context);
    this.#context = context;
    this.#connections = connections;
    this.#links = links;
    this.#calls = new HostCalls(context, connections, links, deliveries);
    this.#inbox = inbox;
    this.#shelves = new Shelves({ context, connections, links, valuer, deliveries, progress });
    this.#progress = progress;
    this.#worker = new SyncWorker({ context, connections, deliveries, failures: this.failures, follower, inbox });
    this.copy = this.#shelves.copy();
  }

  /** This process becomes the worker, or stands by if there is one. It stays alive until `stop()`. */
  start(): Promise<void> {
    return this.#worker.start();
  }

  /** Waits for the requests that have left. What is still queued stays in the store. */
  stop(): Promise<void> {
    return this.#worker.stop();
  }

  /** Every order and change so far is delivered, or recorded as a failure. */
  async idle(options: WaitOptions = {}): Promise<void> {
    input.signal(options);
    await this.#progress.queued(options);
    await this.#progress.sent(options);
  }

  /** Adds items to a shop, or changes their links. A new link sends its level, unless the ledger has never seen that. */
  link(command: LinkCommand): Promise<void> {
    return this.#links.link(command);
  }

  /** The shelves stay as they are. */
  unlink(command: UnlinkCommand): Promise<void> {
    return this.#links.unlink(command);
  }

  /** The shops that are linked. */
  shops(filter?: ShopFilter): Promise<Shop[]> {
    return this.#links.shops(filter);
  }

  /** The items that are linked. */
  links(filter?: ShopFilter): AsyncGenerator<Link> {
    return this.#links.list(filter);
  }

  /** What would be sent now for the stored links, or for a link that is not made yet. It changes nothing. */
  async *dryRun(subject: ShopFilter | LinkCommand = {}): AsyncGenerator<PlannedPush> {
    if ('items' in input.object(subject, 'The filter')) yield* await this.#shelves.dryRunLink(subject as LinkCommand);
    else yield* this.#shelves.dryRun(subject);
  }

  /** Sends every linked item again, behind fresh changes, and waits for that. */
  async fullSync(options: FullSyncOptions = {}): Promise<{ total: number; failed: number }> {
    input.signal(options);
    if (options.onProgress !== undefined) input.callback(options.onProgress, 'onProgress');
    return this.#shelves.fullSync(options);
  }

  /** As `copy`, for some of the shops. */
  copyOf(filter: ShopFilter): Copy {
    return this.#shelves.copy(filter);
  }

  /** For items that are not linked. */
  setStock(call: SyncCall<{ quantity: number }>, options?: SyncCallOptions): Promise<SyncResult> {
    return this.#calls.send('stock', call, options);
  }

  setPrice(call: SyncCall<{ priceFen: number }>, options?: SyncCallOptions): Promise<SyncResult> {
    return this.#calls.send('price', call, options);
  }

  /** Puts items on sale. */
  list(call: SyncCall, options?: SyncCallOptions): Promise<SyncResult> {
    return this.#calls.send('listing', call, options, true);
  }

  /** Takes items off sale. */
  delist(call: SyncCall, options?: SyncCallOptions): Promise<SyncResult> {
    return this.#calls.send('listing', call, options, false);
  }

  createProducts(call: SyncCall<{ product: Product }>, options?: SyncCallOptions): Promise<SyncResult> {
    return this.#calls.send('create', call, options);
  }

  updateProducts(call: SyncCall<{ product: ProductChanges }>, options?: SyncCallOptions): Promise<SyncResult> {
    return this.#calls.send('update', call, options);
  }

  /** An account's own client, with the stored tokens and the shared quota. Its writes are not recorded or retried later. */
  async platform(name: string): Promise<PlatformClient> {
    return (await this.#connections.get(name)).client;
  }

  /** Takes an account's pushes in any process. The worker handles them. */
  orderHandler(platform: string, options: OrderHandlerOptions = {}): PushHandler {
    return orderHandler(
      { context: this.#context, connections: this.#connections, inbox: this.#inbox },
      platform,
      options,
    );
  }

  /** Takes the tokens that a platform pushes, as JD does. Each is proved with a call before it is stored. */
  tokenHandler(platform: string, options: TokenHandlerOptions): PushHandler {
    const parts = { context: this.#context, connections: this.#connections, accounts: this.accounts };
    return new TokenDesk(parts, platform, options).handler;
  }

  /** The messages that keep failing. */
  stuckOrders(): AsyncGenerator<StuckOrder> {
    return this.#inbox.stuck();
  }

  /** Whether a worker runs anywhere, and each account's backlog and failures. */
  async status(): Promise<SyncStatus> {
    return this.#progress.status(await this.#connections.names(), this.#counters);
  }

  #contextOf(settings: SyncSettings): Context {
    return {
      settings,
      slots: new Table(settings.store, slotCodec),
      now: sharedClock(settings.tasks),
      count: (platform, counter, by = 1) => {
        const counters = this.#counters.get(platform) ?? { ...NO_COUNTS };
        counters[counter] += by;
        this.#counters.set(platform, counters);
      },
      emit: this.emit.bind(this),
      report: this.report.bind(this),
      alert: this.alert.bind(this),
    };
  }
}

/** Keeps the platforms' shelves equal to a ledger from `start()` on, and takes their orders. */
export function createSyncClient(options: SyncOptions): SyncClient {
  return new SyncClient(options);
}
