import { LATE_MS_MAX, type Mishap, type Network } from '../network.ts';
import type { Actor, Scheduler } from '../runtime/scheduler.ts';
import type { Keyspace, Reply } from './keyspace.ts';
import type { RedisServer } from './server.ts';

const RECONNECT_MS = 50;
/** Of the commands that are sent together, the share that starts a packet, so that other clients can come between. */
const NEW_PACKET_SHARE = 0.05;

interface Request {
  readonly command: string;
  readonly args: string[];
  resolve(reply: Reply): void;
  reject(error: Error): void;
}

/** Each direction keeps its order. */
interface Socket {
  readonly keyspace: Keyspace;
  requestsAt: number;
  repliesAt: number;
  takesRequests: boolean;
  givesReplies: boolean;
}

/** A process's ioredis client. As that does, it sends every unanswered command again once it has reconnected. */
export class RedisClient {
  status: 'ready' | 'reconnecting' | 'end' = 'ready';
  stream: Socket;
  readonly actor: Actor;
  readonly #server: RedisServer;
  readonly #network: Network;
  readonly #scheduler: Scheduler;
  readonly #unanswered: Set<Request> = new Set();
  #packet: { requests: Request[]; event: number } | undefined;

  constructor(server: RedisServer, network: Network, scheduler: Scheduler) {
    this.#server = server;
    this.#network = network;
    this.#scheduler = scheduler;
    this.actor = scheduler.current;
    this.stream = this.#newSocket();
    server.clients.push(this);
    if (server.isReachable(this.actor, scheduler.now)) return;
    this.status = 'reconnecting';
    this.cut(0);
  }

  call(command: string, args: readonly unknown[]): Promise<Reply> {
    this.actor.requests++;
    return new Promise((resolve, reject) => {
      const request = { command, args: args.map(String), resolve, reject };
      this.#unanswered.add(request);
      if (this.status === 'ready') this.#send(request);
    });
  }

  disconnect(): void {
    this.status = 'end';
  }

  /** The connection dies, and the process learns of it after a while. */
  cut(noticeMs: number): void {
    const socket = this.stream;
    if (!socket.givesReplies) return;
    socket.takesRequests = false;
    this.#silence(socket, noticeMs);
  }

  #silence(socket: Socket, noticeMs: number): void {
    if (socket.givesReplies) this.#scheduler.after(noticeMs, this.actor, () => this.#reconnect());
    socket.givesReplies = false;
  }

  #reconnect(): void {
    const scheduler = this.#scheduler;
    this.status = 'reconnecting';
    scheduler.after(RECONNECT_MS, this.actor, () => {
      if (!this.#server.isReachable(this.actor, scheduler.now)) return this.#reconnect();
      this.stream = this.#newSocket();
      this.status = 'ready';
      for (const request of this.#unanswered) this.#send(request);
    });
  }

  #newSocket(): Socket {
    return { keyspace: this.#server.keyspace, requestsAt: 0, repliesAt: 0, takesRequests: true, givesReplies: true };
  }

  #send(request: Request): void {
    const { events, random, now, world } = this.#scheduler;
    if (this.#packet?.event === events && !random.chance(NEW_PACKET_SHARE))
      return void this.#packet.requests.push(request);
    const [socket, requests] = [this.stream, [request]];
    this.#packet = { requests, event: events };
    const mishap = this.#network.mishapOf(this.#server, request.command !== 'hmget');
    const travelMs = mishap === 'late' ? random.between(200, LATE_MS_MAX) : this.#network.travelMs(mishap);
    socket.requestsAt = Math.max(socket.requestsAt + 0.001, now + travelMs);
    this.#scheduler.after(socket.requestsAt - now, world, () => this.#serve(socket, requests, mishap));
    // What is on its way may still arrive, after what is sent again on the next connection.
    if (mishap === 'late' && random.chance(0.5)) this.#silence(socket, random.between(1, 100));
  }

  #serve(socket: Socket, requests: readonly Request[], mishap: Mishap | undefined): void {
    const { random, now } = this.#scheduler;
    if (mishap === 'lost request') socket.takesRequests = false;
    if (mishap === 'lost request' || mishap === 'lost reply') this.#silence(socket, random.between(1, 100));
    if (!socket.takesRequests) return;
    const replies = requests.map(({ command, args }) => this.#server.execute(socket.keyspace, command, args));
    socket.repliesAt = Math.max(socket.repliesAt + 0.001, now + this.#network.travelMs(mishap));
    this.#scheduler.after(socket.repliesAt - now, this.actor, () => {
      for (const [index, request] of socket.givesReplies ? requests.entries() : []) {
        const reply = replies[index] as Reply | Error;
        this.#unanswered.delete(request);
        if (reply instanceof Error) request.reject(reply);
        else request.resolve(reply);
      }
    });
  }
}
