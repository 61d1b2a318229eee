export type Reply = string | number | null | Reply[];

type Hash = Map<string, string>;
/** Every id of the product's is `sequence-0`. */
interface Stream {
  entries: readonly (readonly [sequence: number, fields: string[]])[];
  last: number;
}
type Value = Hash | string[] | Stream;

/** An error reply, as against a fault of the simulation. */
export class ReplyError extends Error {}

function bound(id: string, open: 1 | -1): number {
  if (id === '-' || id === '+') return id === '-' ? 0 : Infinity;
  return id.startsWith('(') ? Number.parseInt(id.slice(1), 10) + open : Number.parseInt(id, 10);
}

/** The data of one Redis server, and the commands that the tier uses. A method is named as its command. */
export class Keyspace {
  readonly values: Map<string, Value>;

  constructor(values: Map<string, Value> = new Map()) {
    this.values = values;
  }

  clone(): Keyspace {
    return new Keyspace(structuredClone(this.values));
  }

  execute(command: string, args: string[]): Reply {
    const method = Reflect.get(this, command.toUpperCase()) as ((args: string[]) => Reply) | undefined;
    if (!method) throw new Error(`Add the command ${command} to the simulation's Keyspace.`);
    return method.call(this, args);
  }

  PING(): Reply {
    return 'PONG';
  }

  EXISTS(keys: string[]): Reply {
    return keys.filter((key) => this.values.has(key)).length;
  }

  UNLINK(keys: string[]): Reply {
    return keys.filter((key) => this.values.delete(key)).length;
  }

  /** Nothing is set to expire within the time that a seed lasts. */
  EXPIRE([key = '']: string[]): Reply {
    return this.EXISTS([key]);
  }

  RENAME([from = '', to = '']: string[]): Reply {
    const value = this.values.get(from);
    if (!value) throw new ReplyError('ERR no such key');
    this.values.delete(from);
    this.values.set(to, value);
    return 'OK';
  }

  HGET([key, field = '']: string[]): Reply {
    return this.#get<Hash>(key)?.get(field) ?? null;
  }

  HMGET(args: string[]): Reply {
    const hash = this.#get<Hash>(args[0]);
    return args.slice(1).map((field) => hash?.get(field) ?? null);
  }

  HEXISTS(args: string[]): Reply {
    return Number(this.HGET(args) !== null);
  }

  HLEN([key]: string[]): Reply {
    return this.#get<Hash>(key)?.size ?? 0;
  }

  HSET(args: string[]): Reply {
    const hash = this.#obtain<Hash>(args[0], () => new Map());
    const { size } = hash;
    for (let index = 1; index < args.length; index += 2) hash.set(args[index] as string, args[index + 1] as string);
    return hash.size - size;
  }

  HSETNX(args: string[]): Reply {
    return this.HEXISTS(args) ? 0 : this.HSET(args);
  }

  HDEL([key = '', ...fields]: string[]): Reply {
    const hash = this.#get<Hash>(key);
    const removed = fields.filter((field) => hash?.delete(field)).length;
    if (hash?.size === 0) this.values.delete(key);
    return removed;
  }

  HSCAN([key]: string[]): Reply {
    return ['0', [...(this.#get<Hash>(key) ?? [])].flat()];
  }

  LPUSH([key, ...items]: string[]): Reply {
    return this.#obtain<string[]>(key, () => []).unshift(...items.reverse());
  }

  RPOP([key = '']: string[]): Reply {
    const list = this.#get<string[]>(key);
    if (list?.length === 1) this.values.delete(key);
    return list?.pop() ?? null;
  }

  LRANGE([key, start, end]: string[]): Reply {
    return this.#get<string[]>(key)?.slice(Number(start), Number(end) + 1 || undefined) ?? [];
  }

  XADD([key, id = '', ...fields]: string[]): Reply {
    const stream = this.#obtain<Stream>(key, () => ({ entries: [], last: 0 }));
    const sequence = bound(id, 1);
    if (sequence <= stream.last) throw new ReplyError('ERR The ID is equal or smaller than the top item');
    stream.entries = [...stream.entries, [sequence, fields]];
    stream.last = sequence;
    return id;
  }

  XRANGE([key, start = '', end = '', , count]: string[]): Reply {
    const [first, last] = [bound(start, 1), bound(end, -1)];
    return (this.#get<Stream>(key)?.entries ?? [])
      .filter(([sequence]) => sequence >= first && sequence <= last)
      .slice(0, count ? Number(count) : undefined)
      .map(([sequence, fields]) => [`${sequence}-0`, fields]);
  }

  XTRIM([key, strategy, id = '']: string[]): Reply {
    if (strategy !== 'MINID') throw new Error(`Add XTRIM ${strategy} to the simulation's Keyspace.`);
    const stream = this.#get<Stream>(key) ?? { entries: [] };
    const { length } = stream.entries;
    stream.entries = stream.entries.filter(([sequence]) => sequence >= bound(id, 1));
    return length - stream.entries.length;
  }

  #get<Kind extends Value>(key = ''): Kind | undefined {
    return this.values.get(key) as Kind | undefined;
  }

  #obtain<Kind extends Value>(key = '', empty: () => Kind): Kind {
    if (!this.values.has(key)) this.values.set(key, empty());
    return this.values.get(key) as Kind;
  }
}
