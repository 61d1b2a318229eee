import { createHash, timingSafeEqual } from 'node:crypto';
import { expected, invalidInput } from '@kucun/core/adapter';
import type { Context } from 'hono';
import { deleteCookie, getSignedCookie, setSignedCookie } from 'hono/cookie';
import type { ConsoleSettings, Visitor } from './options.ts';

export const NAME_LENGTH_MAX = 64;
const TOKEN_LENGTH_MIN = 16;
const SESSION_SECONDS = 12 * 60 * 60;
const SESSION = 'kucun-session';

type TokenRole = 'operator' | 'viewer';

function isSame(left: string, right: string): boolean {
  const digest = (text: string): Buffer => createHash('sha256').update(text).digest();
  return timingSafeEqual(digest(left), digest(right));
}

/** Browsers say where a request comes from. A script that says nothing must bring a token, which no form can. */
export function isSameOrigin({ headers, url }: Request): boolean {
  const [site, origin] = [headers.get('sec-fetch-site'), headers.get('origin')];
  if (site !== null) return site === 'same-origin';
  if (origin !== null) return URL.canParse(origin) && new URL(origin).host === new URL(url).host;
  return /^Bearer /i.test(headers.get('authorization') ?? '');
}

/** Anything unclear is a fault of the host's, and lets nobody in. */
function checkedVisitor(visitor: Visitor): Visitor {
  const isText = (value: unknown): boolean => typeof value === 'string' && value !== '';
  const hasRole = visitor.role === 'shop' ? isText(visitor.shop) : ['operator', 'viewer'].includes(visitor.role);
  if (hasRole && isText(visitor.name)) return visitor;
  throw new Error('authorize must give { name, role }, with the role operator or viewer, or shop beside a shop.');
}

/** Finds out who is asking: from the host's hook, or else from a token or the session that one opened. */
export class Access {
  readonly #authorize: ConsoleSettings['authorize'];
  readonly #tokens: [TokenRole, string][] = [];

  constructor({ authorize, token, readOnlyToken }: ConsoleSettings) {
    if (authorize !== undefined && typeof authorize !== 'function') throw expected('authorize', 'a function', null);
    if (token !== undefined) this.#tokens.push(['operator', token]);
    if (readOnlyToken !== undefined) this.#tokens.push(['viewer', readOnlyToken]);
    if (this.hasTokens === Boolean(authorize)) {
      throw invalidInput('The console needs either an authorize hook or a token, and not both.');
    }
    if (this.#tokens.some(([, text]) => typeof text !== 'string' || text.trim().length < TOKEN_LENGTH_MIN)) {
      throw invalidInput(`A console token must have at least ${TOKEN_LENGTH_MIN} characters, chosen at random.`);
    }
    if (token && token.trim() === readOnlyToken?.trim()) throw invalidInput('readOnlyToken must differ from token.');
    this.#authorize = authorize;
  }

  get hasTokens(): boolean {
    return this.#tokens.length > 0;
  }

  async visitorOf(http: Context, hostContext: unknown): Promise<Visitor | Response | undefined> {
    if (this.#authorize) {
      const verdict = await this.#authorize(http.req.raw, hostContext);
      if (!verdict) return undefined;
      // Some frameworks replace the global class, so it cannot be told by instanceof.
      return Object.prototype.toString.call(verdict) === '[object Response]' || verdict instanceof Response
        ? (verdict as Response)
        : checkedVisitor(verdict as Visitor);
    }
    const [role] = this.#match(/^Bearer (.+)/i.exec(http.req.header('authorization') ?? '')?.[1] ?? '') ?? [];
    return role ? { name: 'token', role } : this.#sessionOf(http);
  }

  /** A session is signed with its token, so any process accepts it, and a new token ends it. */
  async signIn(http: Context, name: string, given: string): Promise<boolean> {
    const [, token] = this.#match(given) ?? [];
    if (token === undefined) return false;
    const secure = (http.req.header('origin') ?? http.req.url).startsWith('https:');
    const options = { httpOnly: true, sameSite: 'Lax', secure, maxAge: SESSION_SECONDS } as const;
    await setSignedCookie(http, SESSION, JSON.stringify([name, Date.now() + SESSION_SECONDS * 1000]), token, options);
    return true;
  }

  signOut(http: Context): void {
    deleteCookie(http, SESSION);
  }

  #match(given: string): [TokenRole, string] | undefined {
    return this.#tokens.find(([, token]) => isSame(token.trim(), given.trim()));
  }

  async #sessionOf(http: Context): Promise<Visitor | undefined> {
    for (const [role, token] of this.#tokens) {
      const session = await getSignedCookie(http, token, SESSION);
      const [name, endsAt] = JSON.parse(session || '[]') as [string, number];
      if (endsAt > Date.now()) return { name, role };
    }
    return undefined;
  }
}
