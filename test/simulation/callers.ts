import type { Answer, StockLedger } from '@kucun/core';
import type { Command, Send } from './checker/evidence.ts';
import type { Host } from './host.ts';
import type { World } from './world.ts';

const DUPLICATE_SHARE = 0.1;

function call(ledger: StockLedger, command: Command): Promise<Answer> {
  const { kind, id, location, basket, force, ttlMs, reservation = '', from = '', to = '' } = command;
  const lines = Object.entries(basket ?? {}).map(([sku, quantity]) => ({ sku, quantity }));
  const some = basket && lines;
  const step = {
    reservation,
    id: id === reservation ? undefined : id,
    location: command.anywhere ? undefined : location,
  };
  const arrival = { id, from, to: command.anywhere ? undefined : to };
  const calls: Record<Command['kind'], () => Promise<Answer>> = {
    receive: () => ledger.receive({ id, location, lines }),
    adjust: () => ledger.adjust({ id, location, lines, reason: 'found or broken' }),
    deduct: () => ledger.deduct({ id, location, lines, force }),
    reserve: () => ledger.reserve({ id, location, lines, force, ttlMs }),
    amend: () => ledger.amend({ ...step, id, lines }),
    extend: () => ledger.extend({ ...step, ttlMs: ttlMs ?? null }),
    commit: () => ledger.commit({ ...step, lines: some, late: command.late ? 'if-available' : undefined }),
    release: () => ledger.release({ ...step, lines: some }),
    refund: () => ledger.refund({ ...step, id, lines: some }),
    'transfer-prepare': () => ledger.transfers.prepare({ id, from, to, lines }),
    'transfer-ship': () => ledger.transfers.ship({ id, from }),
    'transfer-cancel': () => ledger.transfers.cancel({ id, from }),
    'transfer-receive': () => ledger.transfers.receive({ ...arrival, receipt: command.receipt, lines: some }),
    'transfer-close': () => ledger.transfers.close({ ...arrival, reason: 'lost on the road' }),
  };
  return calls[kind]();
}

/** The hosts' own clients. They live outside the processes, and note all that they are told. */
export class Callers {
  readonly commands: Set<Command> = new Set();
  readonly sends: Send[] = [];
  readonly #world: World;

  constructor(world: World) {
    this.#world = world;
  }

  /** Sends a command until it has an answer, at times to two processes at once. */
  async send(command: Command, first?: Host): Promise<void> {
    const { random, serving } = this.#world;
    const anyHost = (): Host => random.pick(serving.filter(({ actor }) => actor.alive)) ?? random.pick(serving);
    const duplicate = random.chance(DUPLICATE_SHARE) && this.#sendTo(anyHost(), command);
    let host = first;
    await this.insist(() => {
      const sending = this.#sendTo(host ?? anyHost(), command);
      host = undefined;
      return sending;
    });
    await duplicate;
  }

  /** Tries until the attempt gives true. */
  async insist(attempt: () => Promise<boolean>): Promise<void> {
    const { scheduler, random } = this.#world;
    while (!(await attempt().catch(() => false))) await scheduler.sleep(random.between(5, 200));
  }

  async #sendTo(host: Host, command: Command): Promise<boolean> {
    const { scheduler } = this.#world;
    const { name: process } = host.actor;
    const send: Send = { command, process, viaRedis: host.role.usesRedis, sentAt: scheduler.date };
    this.commands.add(command);
    this.sends.push(send);
    scheduler.trace(`asks ${process}: ${JSON.stringify(command)}`);
    let isAnswered = true;
    try {
      const answer = await host.ask(async ({ ledger }) => call(ledger, command));
      send.told = answer.ok ? (answer.replayed ? 'replayed' : 'ok') : answer.reason;
    } catch (error) {
      send.told = (error as { code?: string }).code ?? String(error);
      isAnswered = false;
    }
    send.toldAt = scheduler.date;
    scheduler.trace(`hears from ${process}: ${command.kind} ${command.id} ${send.told}`);
    return isAnswered;
  }
}
