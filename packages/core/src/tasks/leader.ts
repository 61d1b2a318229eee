import type { Fault } from '../support/emitter.ts';
import * as input from '../support/input.ts';
import { onAbort } from '../support/waiting.ts';
import { checkedKey } from './input.ts';
import type { HeldLease, Lease } from './lease.ts';
import type { Leases } from './leases.ts';
import type { Rows } from './rows.ts';
import { perform, type Shift, Worker, type WorkerOptions } from './worker.ts';

export interface LeaderOptions extends WorkerOptions {
  /** The lease's. */
  name: string;
  /**
   * Must end its work when `lease.signal` fires. The lease is kept until then even if this returns sooner.
   * If it throws, the lease is given up and any process may take it.
   */
  run(lease: Lease): unknown;
}

export interface LeaderEvents {
  /** This process has got the lease, with this fencing token. */
  active: { token: number };
  /** It no longer has it. */
  standby: { reason: 'stopped' | 'lost' | 'failed' };
  error: Fault;
}

/** Of all the processes that start one with this name, one is active and the others stand by. */
export class Leader extends Worker<LeaderEvents> {
  protected readonly activity: string;
  readonly #leases: Leases;
  readonly #name: string;
  readonly #run: LeaderOptions['run'];
  #lease: HeldLease | undefined;

  constructor(rows: Rows, leases: Leases, options: LeaderOptions) {
    super(rows, options);
    this.#leases = leases;
    this.#name = checkedKey(options.name, 'name');
    this.#run = input.callback(options.run, 'run');
    this.activity = `leading ${JSON.stringify(this.#name)}`;
  }

  /** Whether this process has the lease. */
  get active(): boolean {
    return this.#lease?.signal.aborted === false;
  }

  protected async turn(shift: Shift): Promise<number> {
    const lease = await this.#leases.acquire(this.#name, this.ttlMs);
    if (!lease) return this.pollMs;
    const forget = onAbort(shift.stopping, () => lease.interrupt(shift.stopping.reason));
    try {
      if (!lease.signal.aborted) await this.#lead(shift, lease);
    } finally {
      forget();
      await lease.release();
    }
    return this.pollMs;
  }

  async #lead(shift: Shift, lease: HeldLease): Promise<void> {
    const { signal } = lease;
    this.#lease = lease;
    this.emit('active', { token: lease.token });
    const outcome = await perform(shift, lease, async () => {
      await this.#run(lease);
      await new Promise<void>((resolve) => onAbort(signal, resolve));
    });
    this.#lease = undefined;
    const reason = !signal.aborted ? 'failed' : signal.reason === shift.stopping.reason ? 'stopped' : 'lost';
    if (reason === 'lost') this.report(this.activity, signal.reason);
    if (outcome?.ok === false && !isAbortBy(signal, outcome.error)) this.report(this.activity, outcome.error);
    this.emit('standby', { reason });
  }
}

/** Work that ends by throwing its signal's reason, as Node's own calls do, has not failed. */
function isAbortBy(signal: AbortSignal, error: unknown): boolean {
  return signal.aborted && (error === signal.reason || (error as Error | undefined)?.name === 'AbortError');
}
