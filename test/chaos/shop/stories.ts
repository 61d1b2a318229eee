import { setTimeout as sleep } from 'node:timers/promises';
import type { Answer, SourcingAnswer } from '@kucun/core';
import { Random } from '../../../packages/testing/src/random.ts';
import { type Command, KIT, type Line } from '../checker/evidence.ts';
import type { Caller } from './caller.ts';
import { HOT_SKUS, LOCATIONS, seasonalSkus } from './plan.ts';

const BRIEF_TTL_MS = 150;

export interface Setting {
  number: number;
  season: number;
  /** Other processes tell it too. */
  isTwin: boolean;
  ttlMs: number;
}

type Step = Omit<Command, 'location'> & { location?: string };

/**
 * A few commands about one order. They follow from the story's number alone, so processes that tell one story at once send
 * the same ids with the same content.
 */
export class Story {
  /** Commands begun, without their repeats. */
  commands = 0;
  readonly #caller: Caller;
  readonly #random: Random;
  readonly #id: string;
  readonly #location: string;
  readonly #elsewhere: string;
  readonly #lines: [Line, ...Line[]];
  readonly #isTwin: boolean;
  readonly #ttlMs: number;

  constructor(caller: Caller, { number, season, isTwin, ttlMs }: Setting) {
    const random = new Random(number);
    const locations = LOCATIONS[caller.book];
    const place = random.between(0, locations.length - 1);
    const line = (): Line => ({
      sku: random.pick(random.chance(15) ? HOT_SKUS : seasonalSkus(season)),
      quantity: random.pick([1, 1, 2, 2.5]),
    });
    this.#caller = caller;
    this.#random = random;
    this.#id = number.toString(36);
    this.#location = locations[place] as string;
    this.#elsewhere = locations[(place + 1) % locations.length] as string;
    this.#lines = random.chance(60) ? [line()] : [line(), line()];
    this.#isTwin = isTwin;
    this.#ttlMs = ttlMs;
  }

  tell(): Promise<unknown> {
    const roll = this.#random.between(1, 1000);
    if (roll <= 520) return this.#order();
    if (roll <= 740) return this.#till();
    if (roll <= 830) return this.#housekeeping();
    if (roll <= 890) return this.#abandoned();
    if (roll <= 940) return this.#transfer();
    if (roll <= 960) return this.#purchase();
    if (roll <= 975) return this.#cancelFirst();
    return roll <= 990 || this.#caller.book === 'flash' ? this.#kit() : this.#sourced();
  }

  async tellHosted(): Promise<unknown> {
    const lines = this.#lines.map(({ sku }) => ({ sku, quantity: 2 }));
    await this.#send({ kind: 'receive', id: `${this.#id}-ahead`, lines });
    return this.#order({ hosted: true });
  }

  /** Now and then twice at once, as from a double click. */
  async #send(step: Step): Promise<Answer | undefined> {
    const command: Command = { ...step, location: step.location ?? this.#location };
    const echo = ++this.commands === 1 && this.#id.endsWith('0') && this.#caller.send(command);
    const answer = await this.#caller.send(command);
    await echo;
    return answer;
  }

  /** Goods come in only after a refusal, and barely enough, so that most levels hover around nothing. */
  async #take(step: Step, lines: Line[] = this.#lines): Promise<boolean> {
    const answer = await this.#send({ id: this.#id, lines, ...step });
    if (answer?.ok === false && answer.reason === 'insufficient') {
      const goods = (lines[0]?.sku === KIT.sku ? KIT.parts : lines).map(({ sku }) => ({ sku, quantity: 4 }));
      await this.#send({ kind: 'receive', id: this.#id, lines: goods });
    }
    return answer?.ok === true;
  }

  async #order(terms: Partial<Command> = {}): Promise<unknown> {
    const [id, random] = [this.#id, this.#random];
    const reserve: Step = { kind: 'reserve', ttlMs: this.#ttlMs, force: random.chance(2), ...terms };
    if (!(await this.#take(reserve))) return;
    const hold = { reservation: id, anywhere: random.chance(10) };
    const part = [{ sku: this.#lines[0].sku, quantity: 0.5 }];
    if (random.chance(12)) await this.#send({ kind: 'amend', id, ...hold, lines: [...this.#lines, ...part] });
    if (random.chance(12)) await this.#send({ kind: 'extend', id, ...hold, ttlMs: random.pick([null, this.#ttlMs]) });
    if (random.chance(15)) {
      const kind = random.pick(['commit', 'release']);
      await this.#send({ kind, id: `${id}-part`, ...hold, lines: part, final: random.chance(30) });
    }
    const ends = random.pick([['commit'], ['commit'], ['commit'], ['release'], ['commit', 'release']]);
    const [end] = await Promise.all(ends.map((kind) => this.#send({ kind, ...hold })));
    // A count may have left too little on hand, and the hold may have no expiry.
    if (end?.ok === false && end.reason === 'insufficient') await this.#send({ kind: 'release', ...hold });
    if (random.chance(10)) await this.#send({ kind: 'refund', id, ...hold, lines: random.pick([part, undefined]) });
    if (random.chance(4)) await this.#caller.send({ ...reserve, id, location: this.#location, lines: this.#lines });
  }

  async #till(): Promise<unknown> {
    if (!(await this.#take({ kind: 'deduct', force: this.#random.chance(5) })) || this.#random.chance(90)) return;
    const lines = [{ sku: this.#lines[0].sku, quantity: 1, status: this.#random.pick(['damaged', 'saleable']) }];
    return this.#send({ kind: 'refund', id: this.#id, deduct: this.#id, lines });
  }

  async #abandoned(): Promise<unknown> {
    if (!(await this.#take({ kind: 'reserve', ttlMs: BRIEF_TTL_MS })) || this.#random.chance(50)) return;
    await sleep(BRIEF_TTL_MS + this.#random.between(-30, 30));
    const terms = this.#random.pick<Partial<Command>>([{}, { late: 'if-available' }, { force: true }]);
    return this.#send({ kind: 'commit', reservation: this.#id, ...terms });
  }

  #cancelFirst(): Promise<unknown> {
    const cancel = this.#send({ kind: 'release', reservation: this.#id });
    return Promise.all([cancel, this.#take({ kind: 'reserve', ttlMs: this.#ttlMs })]);
  }

  async #kit(): Promise<unknown> {
    if (!(await this.#take({ kind: 'reserve', ttlMs: this.#ttlMs }, [{ sku: KIT.sku, quantity: 1 }]))) return;
    return this.#send({ kind: 'commit', reservation: this.#id });
  }

  async #sourced(): Promise<unknown> {
    const order = {
      id: this.#id,
      lines: this.#lines,
      locations: [this.#location, this.#elsewhere],
      ttlMs: this.#ttlMs,
    };
    const answer = (await this.#send({ kind: 'sourcing', ...order })) as SourcingAnswer | undefined;
    const holds = answer?.ok ? answer.holds : [];
    return Promise.all(holds.map(({ location }) => this.#send({ kind: 'commit', reservation: this.#id, location })));
  }

  async #housekeeping(): Promise<unknown> {
    const [id, random, { sku }] = [this.#id, this.#random, this.#lines[0]];
    const roll = random.between(1, 100);
    const quantity = random.between(0, 6);
    if (roll <= 35)
      return this.#send({ kind: 'adjust', id, reason: 'found', lines: [{ sku, quantity: quantity - 3.5 }] });
    if (roll <= 70) {
      const [status, to] = quantity > 2 ? ['saleable', 'damaged'] : ['damaged', 'saleable'];
      return this.#send({ kind: 'move', id, lines: [{ sku, quantity: 1, status, to: { status: to } }] });
    }
    if (roll <= 80) {
      const lines = [{ sku, quantity: 0, safety: quantity % 2, allowance: quantity > 5 ? 1 : 0 }];
      return this.#send({ kind: 'policy', id, lines });
    }
    // Twins would each read their own version and time.
    if (roll <= 88 || this.#isTwin) return this.#send({ kind: 'count', id, lines: [{ sku, quantity }] });
    if (roll <= 90) return this.#send({ kind: 'count', id, lines: [{ sku, quantity }], countedAt: Date.now() - 20 });
    const level = await this.#caller.ledger.level({ location: this.#location, sku }).catch(() => undefined);
    return level && this.#send({ kind: 'count', id, lines: [{ sku, quantity, version: level.version }] });
  }

  async #transfer(): Promise<unknown> {
    const id = this.#id;
    if (!(await this.#take({ kind: 'transfer-prepare', to: this.#elsewhere }))) return;
    const lines = this.#random.pick([undefined, [this.#lines[0]]]);
    const cancel = (): Promise<unknown> => this.#send({ kind: 'transfer-cancel', id });
    const race = this.#random.chance(20) && cancel();
    const shipped = await this.#send({ kind: 'transfer-ship', id, lines });
    await race;
    return shipped?.ok ? this.#arrival('transfer') : race || cancel();
  }

  async #purchase(): Promise<unknown> {
    const answer = await this.#send({ kind: 'purchase-expect', id: this.#id, lines: this.#lines });
    return answer?.ok && this.#arrival('purchase');
  }

  async #arrival(family: string): Promise<unknown> {
    const id = this.#id;
    const lines = [{ sku: this.#lines[0].sku, quantity: 0.5 }];
    if (this.#random.chance(50)) await this.#send({ kind: `${family}-receive`, id, receipt: 'dock', lines });
    if (this.#random.chance(30)) return this.#send({ kind: `${family}-close`, id, reason: 'lost' });
    return this.#send({ kind: `${family}-receive`, id });
  }
}
