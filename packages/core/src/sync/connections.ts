import { PlatformClient } from '../platform/client.ts';
import type { Gateway, Surroundings } from '../platform/gateway.ts';
import { type MappingRules, withRules } from '../platform/mappings.ts';
import type { PlatformFault } from '../platform/protocol.ts';
import { type KeptToken, memoryVault, TOKEN_WARNING_MS, type TokenVault } from '../platform/tokens.ts';
import * as input from '../support/input.ts';
import { Cipher } from './cipher.ts';
import { Cached, type Context } from './context.ts';
import { jsonCodec, nameOf, partsOf, prefixOf, type Stamped, Table } from './table.ts';

const CACHE_MS = 1000;
const ALERT_EVERY_MS = 60_000;

export interface AccountRow extends Stamped {
  readonly like?: string;
  /** The credentials. */
  readonly sealed?: string;
  readonly rules?: MappingRules;
}

interface TokenRow extends Stamped {
  readonly sealed: string;
}

export interface Connection {
  readonly gateway: Gateway;
  readonly client: PlatformClient;
  readonly sealed: string | undefined;
  stamp: number | undefined;
}

/** The accounts in the options and those in the store, each with its gateway. Changes reach other processes in a second. */
export class Connections {
  readonly accounts: Table<AccountRow>;
  readonly tokens: Table<TokenRow>;
  readonly cipher: Cipher;
  readonly rows: Cached<Map<string, AccountRow>>;
  readonly #context: Context;
  readonly #open: Map<string, Connection> = new Map();
  readonly #alertedAt: Map<string, number> = new Map();

  constructor(context: Context) {
    const { store, encryptionKey } = context.settings;
    this.#context = context;
    this.accounts = new Table(store, jsonCodec());
    this.tokens = new Table(store, jsonCodec());
    this.cipher = new Cipher(encryptionKey, store.volatile === true);
    this.rows = new Cached(CACHE_MS, async () => {
      const rows = await this.accounts.all(prefixOf('account'));
      return new Map(rows.map((row) => [partsOf(row.key)[1] as string, row]));
    });
    for (const [name, template] of Object.entries(context.settings.platforms)) {
      // A refresh token is spent by its use, so its successor must have somewhere to go.
      if (this.connect(name, template, {}).tokens.first?.refreshToken) this.cipher.requireKey();
    }
  }

  async names(): Promise<string[]> {
    const stored = [...(await this.rows.get())].filter(([, { like }]) => this.template(like));
    return [...new Set([...Object.keys(this.#context.settings.platforms), ...stored.map(([name]) => name)])];
  }

  template(name: string | undefined): PlatformClient | undefined {
    const { platforms } = this.#context.settings;
    return name !== undefined && Object.hasOwn(platforms, name) ? platforms[name] : undefined;
  }

  async get(name: string): Promise<Connection> {
    if (!this.template(input.name(name, 'platform')) && !(await this.rows.get()).has(name)) this.rows.forget();
    const row = (await this.rows.get()).get(name);
    const template = this.template(row?.like ?? name);
    if (!template) throw input.expected('platform', `one of ${(await this.names()).join(', ')}`, name);
    let connection = this.#open.get(name);
    if (!connection || connection.sealed !== row?.sealed) {
      const gateway = this.connect(name, template, row?.sealed ? this.cipher.open(row.sealed, row.key) : {});
      connection = {
        gateway,
        client: new PlatformClient(gateway, template.connect),
        sealed: row?.sealed,
        stamp: undefined,
      };
      this.#open.set(name, connection);
    }
    if (connection.stamp !== row?.stamp) {
      connection.gateway.mappings = withRules(connection.gateway.settings.mappings, row?.rules ?? {});
      connection.stamp = row?.stamp;
    }
    return connection;
  }

  connect(platform: string, template: PlatformClient, credentials: Record<string, string>): Gateway {
    const surroundings: Surroundings = {
      tasks: this.#context.settings.tasks,
      vault: this.vault(platform),
      requested: (endpoint, fault) => this.#requested(platform, endpoint, fault),
      report: this.#context.report,
    };
    return template.connect(surroundings, { credentials, keepsToken: this.template(platform) !== undefined });
  }

  vault(platform: string): TokenVault {
    const { tasks, name } = this.#context.settings;
    const keyOf = (shop: string): string => nameOf('token', platform, shop);
    // Without a key, what the host's function gives stays in this process.
    const unstored = memoryVault();
    return {
      get: async (shop) => {
        const row = await this.tokens.get(keyOf(shop));
        return row ? this.cipher.open<KeptToken>(row.sealed, row.key) : unstored.get(shop);
      },
      set: async (shop, token) => {
        if (!this.cipher.hasKey) return unstored.set(shop, token);
        await this.tokens.change([keyOf(shop)], (_, key) => ({ key, stamp: 0, sealed: this.cipher.seal(token, key) }));
      },
      exclusively: (shop, work) => tasks.withLease(`${name} token ${platform} ${shop}`, work),
    };
  }

  #requested(platform: string, endpoint: string, fault: PlatformFault | undefined): void {
    this.#context.count(platform, 'requests');
    if (fault) this.#context.count(platform, 'failedRequests');
    this.#context.emit('request', { platform, endpoint, fault });
  }

  /** At most once a minute for each account. */
  alertRefusal(platform: string, shop: string, { kind, code, message }: PlatformFault): void {
    if (kind !== 'account' && kind !== 'token') return;
    if (performance.now() - (this.#alertedAt.get(platform) ?? -Infinity) < ALERT_EVERY_MS) return;
    this.#alertedAt.set(platform, performance.now());
    const text = `${platform} refuses this account with ${code}: ${message}`;
    this.#context.alert({ kind: 'account', platform, shop, message: text });
  }

  /** By shop; `''` is the whole account. */
  async tokensOf(platform: string): Promise<Map<string, KeptToken>> {
    const { first } = (await this.get(platform)).gateway.tokens;
    const tokens = new Map(first ? [['', first]] : []);
    for (const { key, sealed } of await this.tokens.all(prefixOf('token', platform))) {
      tokens.set(partsOf(key)[2] as string, this.cipher.open(sealed, key));
    }
    return tokens;
  }

  /** Renews the tokens that are near their end, even of shops that have nothing to send. */
  async tendTokens(platform: string): Promise<void> {
    const { tokens } = (await this.get(platform)).gateway;
    const report = (error: unknown): void => this.#context.report(`renewing a token of ${platform}`, error);
    for (const [shop, token] of await this.tokensOf(platform)) {
      const { expiresAt = Infinity } = token;
      if (tokens.canRenew(token)) await tokens.current(shop, report).catch(report);
      else if (expiresAt - Date.now() < TOKEN_WARNING_MS) {
        const message = `A token of ${platform} ends at ${new Date(expiresAt).toISOString()}. Store a new one.`;
        this.#context.alert({ kind: 'token-expiring', platform, shop: shop || undefined, message });
      }
    }
  }
}
