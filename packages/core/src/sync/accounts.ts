import { type MappingRules, withRules } from '../platform/mappings.ts';
import type { Mappings } from '../platform/protocol.ts';
import { keptToken, type Token } from '../platform/tokens.ts';
import { invalidInput } from '../support/errors.ts';
import * as input from '../support/input.ts';
import type { AccountRow, Connections } from './connections.ts';
import { nameOf } from './table.ts';

export interface AccountUpdate {
  name: string;
  /** For a new account: the one in `platforms` whose kind and settings it takes. */
  like?: string;
  /** By the names of the platform's options, such as `appId` and `secret`. An update may give only some. */
  credentials: Record<string, string>;
}

export interface TokenUpdate extends Token {
  platform: string;
  /** Where each shop has a token of its own. */
  shop?: string;
}

/** It holds no secret. */
export interface Account {
  name: string;
  kind: string;
  /** The app's id. */
  identity: string;
  tokens: { shop?: string; expiresAt?: number; renewable: boolean }[];
}

/** Adds, updates and lists accounts, with their tokens and mapping rules. */
export class Accounts {
  readonly #connections: Connections;

  constructor(connections: Connections) {
    this.#connections = connections;
  }

  /** Adds an account, or changes the credentials of one. Stored credentials take the place of those in the options. */
  async set(update: AccountUpdate): Promise<void> {
    const name = input.name(input.object(update, 'The account').name, 'name');
    const connections = this.#connections;
    await this.#change(name, (row) => {
      const isNew = !connections.template(name) && !row.like;
      const like = isNew ? update.like : row.like;
      const template = connections.template(like ?? name);
      if (!template) throw input.expected('like', 'the name of an account in platforms', update.like);
      const given = input.object(update.credentials, 'credentials');
      const needed = Object.keys(connections.connect(name, template, given).protocol.credentials);
      const isWhole = needed.every((field) => field in given);
      if (isNew && !isWhole) throw invalidInput(`credentials must have ${needed.join(' and ')}.`);
      // A whole set needs nothing of the last, whose key may be lost.
      const earlier =
        row.sealed && !isWhole ? connections.cipher.open<Record<string, string>>(row.sealed, row.key) : {};
      const credentials = { ...earlier, ...given };
      return { ...row, like, sealed: connections.cipher.seal(credentials, row.key) };
    });
  }

  /** Stores a token, encrypted, for every process. */
  async setToken(update: TokenUpdate): Promise<void> {
    const { platform, shop, ...token } = input.object(update, 'The token');
    const connections = this.#connections;
    const { gateway } = await connections.get(platform);
    if (shop !== undefined && !gateway.protocol.tokenPerShop) {
      throw invalidInput(`${platform} has one token for all of its shops. Leave shop out.`);
    }
    const [vault, owner, kept] = [connections.vault(platform), input.name(shop, 'shop', ''), keptToken(token)];
    connections.cipher.requireKey();
    await vault.exclusively(owner, () => vault.set(owner, kept));
    gateway.tokens.forget();
  }

  /** Its kind, app id and tokens' expiry. It has no secret. */
  async get(name: string): Promise<Account> {
    const { protocol, tokens } = (await this.#connections.get(name)).gateway;
    const kept = [...(await this.#connections.tokensOf(name))];
    return {
      name,
      kind: protocol.kind,
      identity: Object.values(protocol.credentials)[0] as string,
      tokens: kept.map(([shop, token]) => ({
        shop: shop || undefined,
        expiresAt: token.expiresAt,
        renewable: tokens.canRenew(token),
      })),
    };
  }

  async list(): Promise<Account[]> {
    return Promise.all((await this.#connections.names()).map((name) => this.get(name)));
  }

  /** The mappings in force. */
  async mappings(name: string): Promise<Mappings> {
    return structuredClone((await this.#connections.get(name)).gateway.mappings);
  }

  /** Replaces the stored rules; `{}` goes back to the options. */
  async setMappings(name: string, rules: MappingRules): Promise<void> {
    withRules((await this.#connections.get(name)).gateway.settings.mappings, rules);
    await this.#change(name, (row) => ({ ...row, rules: input.json(rules, 'mappings') }));
  }

  async #change(name: string, change: (row: AccountRow) => AccountRow): Promise<void> {
    await this.#connections.accounts.change([nameOf('account', name)], (row, key) => change(row ?? { key, stamp: 0 }));
    this.#connections.rows.forget();
  }
}
