import { isKucunError, type Logger } from '@kucun/core';
import { input, messageOf } from '@kucun/core/adapter';
import type { Context } from 'hono';
import { accepts } from 'hono/accepts';
import { deleteCookie, getCookie, setCookie } from 'hono/cookie';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import { Access, isSameOrigin, NAME_LENGTH_MAX } from './access.ts';
import { html } from './html.ts';
import { type Frame, layout, safetyHeaders } from './layout.ts';
import type { ConsoleOptions } from './options.ts';
import { PAGES } from './pages/index.ts';
import { signInView } from './pages/sign-in.ts';
import { Pulse } from './pulse.ts';
import { SlowWork } from './slow-work.ts';
import { Objection, type Page, type Site, Visit } from './visit.ts';
import { type Language, Zone } from './wording.ts';

const [LANGUAGE, NOTICE] = ['kucun-language', 'kucun-notice'];
const YEAR_SECONDS = 365 * 24 * 60 * 60;
const RETRY_MS = 5000;

function languageOf(http: Context, query: URLSearchParams): Language {
  const chosen = query.get('lang');
  query.delete('lang');
  if (chosen === 'en' || chosen === 'zh') setCookie(http, LANGUAGE, chosen, { maxAge: YEAR_SECONDS, sameSite: 'Lax' });
  const supports = ['en', 'en-US', 'en-GB', 'zh', 'zh-CN', 'zh-Hans', 'zh-TW', 'zh-HK'];
  const wanted =
    chosen ?? getCookie(http, LANGUAGE) ?? accepts(http, { header: 'Accept-Language', supports, default: 'en' });
  return wanted.startsWith('zh') ? 'zh' : 'en';
}

/** Takes each request through the guards to its page. */
export class Desk {
  readonly site: Site;
  readonly #access: Access;
  readonly #pages: [string, Page][];
  readonly #logger: Logger | undefined;
  readonly #headers: Record<string, string> = safetyHeaders();

  constructor(options: ConsoleOptions) {
    const { ledger, logger, timeZone, refreshMs = 5000 } = input.object(options, 'The options');
    this.#access = new Access(options);
    input.part(ledger, 'ledger');
    input.wholeNumber(refreshMs, 'refreshMs', 100, 3_600_000);
    this.#logger = logger;
    this.#pages = Object.entries(PAGES).filter(([, { needs = 'ledger' }]) => [options[needs] ?? []].flat().length > 0);
    const log = (error: unknown): void => this.#log(error);
    const [pulse, slowWork] = [new Pulse(options, refreshMs), new SlowWork(log)];
    this.site = { parts: options, zone: new Zone(timeZone), pulse, slowWork, refreshMs, log };
  }

  async answer(http: Context, hostContext: unknown): Promise<Response> {
    const query = new URL(http.req.url).searchParams;
    const visit = new Visit(this.site, languageOf(http, query), query);
    return this.#guarded(http, visit, hostContext).catch((error: unknown) => {
      const [problem, status] = this.#explain(visit, error);
      const refreshMs = status >= 500 && http.req.method === 'GET' ? RETRY_MS : undefined;
      return this.#show(http, visit, { body: html``, problem, refreshMs }, status);
    });
  }

  async #guarded(http: Context, visit: Visit, hostContext: unknown): Promise<Response> {
    const isPost = http.req.method === 'POST';
    if (!isPost && !['GET', 'HEAD'].includes(http.req.method))
      return http.body(null, 405, { Allow: 'GET, HEAD, POST' });
    if (isPost && !isSameOrigin(http.req.raw)) {
      throw new Objection(
        ['Changes must be made from the console’s own pages.', '只能在控制台自己的页面上提交更改。'],
        403,
      );
    }
    if (isPost) visit.form = new URLSearchParams(await http.req.text());
    const visitor = await this.#access.visitorOf(http, hostContext);
    if (visitor && !('role' in visitor)) return visitor;
    if (this.#access.hasTokens && (!visitor || visit.form.get('do')?.startsWith('sign-')))
      return this.#door(http, visit);
    if (!visitor) throw new Objection(['You have no access to this console.', '您无权访问此控制台。'], 403);
    visit.visitor = visitor;
    const [, page] = this.#pageOf(visit) ?? [];
    if (!page) throw new Objection(['There is no such page.', '页面不存在。'], 404);
    return isPost ? this.#act(http, visit, page) : this.#view(http, visit, page);
  }

  async #door(http: Context, visit: Visit): Promise<Response> {
    const { form, say } = visit;
    const name = form.get('name')?.trim().slice(0, NAME_LENGTH_MAX);
    if (form.get('do') === 'sign-out') this.#access.signOut(http);
    else if (!(name && (await this.#access.signIn(http, name, form.get('token') ?? '')))) {
      const problem =
        form.get('do') === 'sign-in'
          ? say('Give your name and the right token.', '请输入姓名和正确的令牌。')
          : undefined;
      return this.#show(http, visit, { ...signInView(visit), problem }, 401);
    }
    return http.redirect(visit.here(), 303);
  }

  async #act(http: Context, visit: Visit, page: Page): Promise<Response> {
    if (!visit.canWrite) throw new Objection(['Your role is read-only.', '您的角色为只读。'], 403);
    const [name, action] = Object.entries(page.actions ?? {}).find(([name]) => name === visit.form.get('do')) ?? [];
    if (!action) throw new Objection(['This page has no such action.', '此页面没有该操作。']);
    try {
      const notice = await action(visit);
      const details = { operator: visit.visitor?.name, action: name, page: visit.here(), fields: String(visit.form) };
      this.#logger?.info(`kucun console: ${JSON.stringify(details.operator)} did ${name} at ${details.page}`, details);
      setCookie(http, NOTICE, visit.say(...notice), { maxAge: 10, httpOnly: true, sameSite: 'Strict' });
      return http.redirect(visit.here(), 303);
    } catch (error) {
      // After an outage the form keeps its id, so that sending it again cannot apply it twice.
      if (error instanceof Objection && error.status === 409) visit.form.delete('id');
      return this.#view(http, visit, page, ...this.#explain(visit, error));
    }
  }

  async #view(http: Context, visit: Visit, page: Page, problem?: string, status: number = 200): Promise<Response> {
    const view = await page.view(visit).catch((error: unknown) => {
      if (problem === undefined) throw error;
      return { body: html`` };
    });
    if ('headers' in view) {
      for (const [name, value] of Object.entries(this.#headers)) view.headers.set(name, value);
      return view;
    }
    const notice = getCookie(http, NOTICE);
    if (notice) deleteCookie(http, NOTICE);
    return this.#show(http, visit, { ...view, notice, problem }, status);
  }

  #open({ visitor }: Visit): [string, Page][] {
    return this.#pages.filter(([name]) => visitor && (visitor.role !== 'shop' || name === 'reminders'));
  }

  #pageOf(visit: Visit): [string, Page] | undefined {
    return this.#open(visit).find(([name]) => name === (visit.param('page') ?? name));
  }

  #show(http: Context, visit: Visit, content: Partial<Frame> & Pick<Frame, 'body'>, status: number): Response {
    const [name, page] = this.#pageOf(visit) ?? [];
    const text = layout(visit, {
      ...content,
      title: content.title ?? visit.say(...(page?.title ?? ['Console', '控制台'])),
      menu: this.#open(visit).filter(([, { under }]) => !under),
      current: page?.under ?? name,
      canSignOut: visit.visitor && this.#access.hasTokens,
    });
    return http.html(text, status as ContentfulStatusCode, this.#headers);
  }

  /** Only the library's own messages are shown, and only to those who were let in. */
  #explain({ say, visitor }: Visit, error: unknown): [message: string, status: number] {
    if (error instanceof Objection) return [say(...error.phrase), error.status];
    if (visitor && isKucunError(error, 'INVALID_INPUT')) {
      return [say('', '输入有误：') + messageOf(error), 400];
    }
    this.#log(error);
    if (isKucunError(error, 'OUTCOME_UNKNOWN')) {
      const en = 'It is not known whether that went through. Send this same form again: it takes effect only once.';
      return [say(en, '无法确定是否已生效。请再次提交此表单，它只会生效一次。'), 503];
    }
    const failed = say('That failed. ', '操作失败。');
    if (visitor?.role === 'shop' || !visitor || !isKucunError(error)) {
      return [failed + say('The server’s log has the cause.', '原因见服务器日志。'), 500];
    }
    return [failed + messageOf(error), 503];
  }

  #log(error: unknown): void {
    const message = `kucun console: ${messageOf(error)}`;
    if (this.#logger) this.#logger.error(message);
    else process.emitWarning(message, 'KucunWarning');
  }
}
