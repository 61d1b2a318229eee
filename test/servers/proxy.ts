import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Server, type Socket } from 'node:net';
import { LOOPBACK } from './system.ts';

/** Tried on each chunk that a client sends. Text and patterns see its bytes as Latin-1. */
export type RequestMatcher = string | RegExp | ((chunk: Buffer) => boolean);

interface Trap {
  matcher: RequestMatcher;
  loses: 'request' | 'reply';
  /** Leaves the client waiting instead of closing its connection. */
  hang: boolean;
  sprung(): void;
}

/** Stands between a client and a test server, to make the network fail on cue. */
export class TcpProxy {
  private readonly server: Server = createServer({ noDelay: true }, (client) => this.accept(client));
  private readonly sockets: Set<Socket> = new Set();
  private readonly traps: Trap[] = [];
  private state: 'open' | 'stalled' | 'down' = 'open';

  private constructor(private readonly target: URL) {}

  static async start(targetUrl: string): Promise<TcpProxy> {
    const proxy = new TcpProxy(new URL(targetUrl));
    await once(proxy.server.listen(0, LOOPBACK), 'listening');
    return proxy;
  }

  get port(): number {
    return (this.server.address() as AddressInfo).port;
  }

  /** The target's URL, with the proxy's address in it. */
  get url(): string {
    const url = new URL(this.target);
    url.host = `${LOOPBACK}:${this.port}`;
    return url.href.replace(/\/$/, '');
  }

  /** Closes every open connection. New ones still get through. */
  cut(): void {
    for (const socket of this.sockets) socket.destroy();
  }

  /** Closes every connection, and each new one, until `restore()`. */
  down(): void {
    this.state = 'down';
    this.cut();
  }

  /** Holds back all bytes, on new connections too, until `restore()` delivers them. */
  stall(): void {
    this.state = 'stalled';
    for (const socket of this.sockets) socket.pause();
  }

  restore(): void {
    this.state = 'open';
    for (const socket of this.sockets) socket.resume();
  }

  /** The next matching request reaches the server; its reply is lost with the connection. Resolves when it is. */
  dropReply(matcher: RequestMatcher, { hang = false }: { hang?: boolean } = {}): Promise<void> {
    return new Promise((sprung) => this.traps.push({ matcher, loses: 'reply', hang, sprung }));
  }

  /** The next matching request is lost with its connection. Resolves when it is. */
  dropRequest(matcher: RequestMatcher, { hang = false }: { hang?: boolean } = {}): Promise<void> {
    return new Promise((sprung) => this.traps.push({ matcher, loses: 'request', hang, sprung }));
  }

  async stop(): Promise<void> {
    this.down();
    await new Promise((resolve) => this.server.close(resolve));
  }

  private accept(client: Socket): void {
    if (this.state === 'down') return void client.destroy();
    const upstream = connect({ host: this.target.hostname, port: Number(this.target.port), noDelay: true });
    this.relay(client, upstream);
    this.track(client, upstream);
    this.track(upstream, client);
  }

  private relay(client: Socket, upstream: Socket): void {
    let trap: Trap | undefined;
    const spring = ({ hang, sprung }: Trap): void => {
      if (!hang) client.destroy();
      sprung();
    };
    client.on('data', (chunk: Buffer) => {
      trap ??= this.takeTrap(chunk);
      if (trap?.loses === 'request') spring(trap);
      else upstream.write(chunk);
    });
    upstream.on('data', (chunk: Buffer) => {
      if (trap) spring(trap);
      else client.write(chunk);
    });
  }

  private track(socket: Socket, peer: Socket): void {
    this.sockets.add(socket);
    if (this.state === 'stalled') socket.pause();
    socket.on('error', () => undefined); // 'close' follows.
    socket.on('close', () => {
      this.sockets.delete(socket);
      peer.destroySoon();
    });
  }

  private takeTrap(chunk: Buffer): Trap | undefined {
    const index = this.traps.findIndex(({ matcher }) => matches(matcher, chunk));
    return index < 0 ? undefined : this.traps.splice(index, 1)[0];
  }
}

function matches(matcher: RequestMatcher, chunk: Buffer): boolean {
  if (typeof matcher === 'function') return matcher(chunk);
  const text = chunk.toString('latin1');
  return typeof matcher === 'string' ? text.includes(matcher) : matcher.test(text);
}
