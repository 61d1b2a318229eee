import { createHash, timingSafeEqual } from 'node:crypto';
import * as input from '../ledger/input.ts';
import type { Gateway } from '../platform/gateway.ts';
import type { PushOutcome, TokenPushProtocol } from '../platform/protocol.ts';
import { invalidInput, messageOf } from '../support/errors.ts';
import type { Accounts } from './accounts.ts';
import type { Connections } from './connections.ts';
import type { Context } from './context.ts';
import { type PushHandler, pushOf } from './pushes.ts';

const KEY = /^[\w-]{24,255}$/;
const STATUSES: Record<PushOutcome, number> = { accepted: 200, rejected: 401, again: 503 };

export interface TokenHandlerOptions {
  /** The last part of the callback's path: 24 or more random letters, digits, `-` and `_`. The push has no signature. */
  key: string;
  /** The merchant whose token this account uses; on JD, its `venderId`. Another's token would work, on their shops. */
  merchantId: string;
}

interface Parts {
  readonly context: Context;
  readonly connections: Connections;
  readonly accounts: Accounts;
}

function endsWithKey(url: string, key: string): boolean {
  const digest = (text: string): Buffer => createHash('sha256').update(text).digest();
  return timingSafeEqual(digest(new URL(url).pathname.split('/').at(-1) ?? ''), digest(key));
}

/** Takes an account's new tokens. One replaces the old only after the platform has taken a call with it. */
export class TokenDesk {
  readonly #parts: Parts;
  readonly #platform: string;
  readonly #options: TokenHandlerOptions;

  constructor(parts: Parts, platform: string, options: TokenHandlerOptions) {
    const { key, merchantId } = input.object(options, 'The options');
    if (typeof key !== 'string' || !KEY.test(key)) {
      throw invalidInput('key must be 24 to 255 random letters, digits, hyphens and underscores.');
    }
    parts.connections.cipher.requireKey();
    this.#parts = parts;
    this.#platform = input.name(platform, 'platform');
    this.#options = { key, merchantId: input.name(merchantId, 'merchantId') };
  }

  readonly handler: PushHandler = async (request: Request): Promise<Response> => {
    let protocol: TokenPushProtocol | undefined;
    try {
      const { gateway } = await this.#parts.connections.get(this.#platform);
      protocol = gateway.protocol.tokenPush;
      if (!protocol || !endsWithKey(request.url, this.#options.key)) return new Response(null, { status: 404 });
      const push = await pushOf(request);
      if (!push) return new Response(null, { status: 413 });
      const outcome = await this.#take(gateway, protocol, protocol.read(push));
      return Response.json(protocol.answer(outcome), { status: STATUSES[outcome] });
    } catch (error) {
      this.#parts.context.report(`receiving a token from ${this.#platform}`, error);
      return Response.json(protocol?.answer('again') ?? {}, { status: STATUSES.again });
    }
  };

  async #take(
    gateway: Gateway,
    protocol: TokenPushProtocol,
    pushed: ReturnType<TokenPushProtocol['read']>,
  ): Promise<PushOutcome> {
    if (!pushed) return this.#alert('rejected', 'could not be read.');
    const { token, merchantId } = pushed;
    if (merchantId !== this.#options.merchantId) return this.#alert('rejected', "is another merchant's.");
    const old = (await this.#parts.connections.tokensOf(this.#platform)).get('');
    // A push that is sent again may come behind a newer one.
    if ((old?.expiresAt ?? 0) > (token.expiresAt ?? Infinity)) return 'accepted';
    const caller = gateway.caller({ token: token.accessToken, secret: old?.accessToken });
    try {
      await protocol.prove(caller);
    } catch (error) {
      return this.#alert('again', `was not stored, because a call with it failed: ${messageOf(error)}`);
    }
    await this.#parts.accounts.setToken({ platform: this.#platform, ...token });
    if (!old || old.accessToken === token.accessToken) return 'accepted';
    return protocol.confirm(caller, old.accessToken, token.accessToken).then(
      (): PushOutcome => 'accepted',
      (error: unknown) => this.#alert('accepted', `is in use, but was not confirmed: ${messageOf(error)}`),
    );
  }

  #alert(outcome: PushOutcome, text: string): PushOutcome {
    const platform = this.#platform;
    this.#parts.context.alert({ kind: 'account', platform, message: `A token pushed for ${platform} ${text}` });
    return outcome;
  }
}
