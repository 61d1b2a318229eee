import { App, type Role } from './app.ts';
import type { Conduct } from './checker/evidence.ts';
import { Actor } from './runtime/scheduler.ts';
import type { World } from './world.ts';

const START_AGAIN_MS = 100;
/** Longer than any lease or short hold. The platforms refuse a clock that is much further off. */
const SKEW_MS = 60_000;

/** One life of one process. Its methods are for the world's code, and what they are given runs in the process. */
export class Host {
  readonly actor: Actor;
  readonly role: Role;
  state: Conduct['state'] = 'running';
  /** The ids that `store:lost` has named here. */
  readonly reportedLost: string[] = [];
  readonly #world: World;
  readonly #waiting: Set<(error: unknown) => void> = new Set();
  #app!: App;
  #unanswered = 0;
  #hasWorkers = false;
  #couldEndEarly = false;
  #requestsAtClose: number | undefined;

  constructor(world: World, name: string, role: Role) {
    const { scheduler } = world;
    this.actor = new Actor(name, scheduler.random.pick([0, 0, 0, SKEW_MS, -SKEW_MS]));
    this.role = role;
    this.#world = world;
    this.actor.onIdle = (): void => this.#idle();
    scheduler.after(0, this.actor, () => {
      this.#app = new App(world, role, (ids) => this.reportedLost.push(...ids));
      if (role.works) this.#startWorkers();
    });
  }

  get conduct(): Conduct {
    const { name, refs, intervals, requests } = this.actor;
    return {
      process: name,
      state: this.state,
      couldEndEarly: this.#couldEndEarly,
      timersLeft: refs + intervals,
      requestsSinceClose: requests - (this.#requestsAtClose ?? requests),
      closedClient: this.#app?.clients.some(({ status }) => status === 'end') ?? false,
      reportedLost: this.reportedLost,
    };
  }

  /** Fails with the code `CRASHED` if the process dies first. */
  ask<Reply>(work: (app: App) => Promise<Reply>): Promise<Reply> {
    const { scheduler } = this.#world;
    return new Promise((resolve, reject) => {
      if (!this.actor.alive) return reject({ code: 'CRASHED' });
      const answer = (settle: () => void): void => {
        this.#unanswered--;
        // A reconciler's run or a `takeBack()` is the host's to wait for.
        if (this.state === 'closed') this.#requestsAtClose = this.actor.requests;
        this.#waiting.delete(reject);
        scheduler.after(0, scheduler.world, settle);
      };
      this.#waiting.add(reject);
      scheduler.after(0, this.actor, () => {
        this.#unanswered++;
        work(this.#app).then(
          (reply) => answer(() => resolve(reply)),
          (error: unknown) => answer(() => reject(error)),
        );
      });
    });
  }

  crash(): void {
    this.state = 'crashed';
    this.actor.alive = false;
    for (const reject of this.#waiting) reject({ code: 'CRASHED' });
  }

  /** Stops the workers and closes the ledger. The process is kept, to see whether anything goes on. */
  async close(): Promise<void> {
    this.state = 'closing';
    await this.ask(async (app) => {
      await app.close();
      this.state = 'closed';
    }).catch(() => {});
  }

  /** A script that has run to its last line, and closes nothing. */
  finish(): void {
    if (this.state === 'running') this.state = 'finished';
  }

  #startWorkers(): void {
    if (this.state !== 'running') return;
    this.#app.startWorkers().then(
      () => {
        this.#hasWorkers = true;
      },
      () => setTimeout(() => this.#startWorkers(), START_AGAIN_MS).unref(),
    );
  }

  #idle(): void {
    if (this.#unanswered > 0 || (this.#hasWorkers && this.state === 'running')) this.#couldEndEarly = true;
    if (this.state !== 'finished') return;
    this.state = 'exited';
    this.actor.alive = false;
  }
}
