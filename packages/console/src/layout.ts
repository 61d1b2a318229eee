import { createHash } from 'node:crypto';
import { raw } from 'hono/html';
import style from './assets/console.css?raw';
import script from './assets/console.js?raw';
import { type Content, html } from './html.ts';
import { href, type Page, type View, type Visit } from './visit.ts';
import { badge } from './widgets.ts';

export interface Frame extends View {
  title: string;
  menu: [name: string, page: Page][];
  current?: string;
  notice?: string;
  problem?: string;
  canSignOut?: boolean;
}

const ICON = `data:image/svg+xml,${encodeURIComponent(
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><rect width="16" height="16" rx="3" fill="#0b7a6b"/><path d="M4 4h8v3H4zM4 9h8v3H4z" fill="#fff"/></svg>',
)}`;

/** HTML parsers drop the carriage returns of a Windows checkout before they hash. */
function hashOf(text: string): string {
  return `'sha256-${createHash('sha256').update(text.replaceAll('\r\n', '\n')).digest('base64')}'`;
}

/** Only our own script and style run, and no other site may frame a page. */
export function safetyHeaders(): Record<string, string> {
  return {
    'Content-Security-Policy':
      `default-src 'none'; script-src ${hashOf(script)}; style-src ${hashOf(style)}; img-src data:; ` +
      "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    'Cache-Control': 'no-store',
    // Under `no-referrer`, browsers would post with the origin `null`.
    'Referrer-Policy': 'same-origin',
    'X-Content-Type-Options': 'nosniff',
  };
}

function sidebar(visit: Visit, { menu, current, canSignOut }: Frame): Content {
  const { say, visitor } = visit;
  const item = ([page, { title }]: [string, Page]): Content =>
    html`<a href="${href({ page })}" aria-current="${page === current ? 'page' : 'false'}">${say(...title)}</a>`;
  const other = say('zh', 'en');
  return html`<aside>
    <p class="brand">kucun <span>库存</span></p>
    <nav aria-label="${say('Pages', '页面')}">${menu.map(item)}</nav>
    <footer>
      ${visitor && html`<p>${visitor.name} ${visitor.role === 'viewer' && badge(say('Read-only', '只读'))}</p>`}
      <p>${say('Times in', '时区')} ${visit.site.zone.name}</p>
      <a href="${visit.here({ lang: other })}" lang="${other}">${say('中文', 'English')}</a>
      ${canSignOut && html`<form method="post"><button name="do" value="sign-out">${say('Sign out', '退出')}</button></form>`}
    </footer>
  </aside>`;
}

export function layout(visit: Visit, frame: Frame): string {
  const { say } = visit;
  const { title, body, refreshMs, notice, problem } = frame;
  return html`<!doctype html>
<html lang="${say('en', 'zh-CN')}">
<head>
  <meta charset="utf-8">
  <meta name="viewport" content="width=device-width, initial-scale=1">
  <title>${title} · kucun</title>
  <link rel="icon" href="${ICON}">
  <style>${raw(style)}</style>
</head>
<body>
  <a class="skip" href="#main">${say('Skip to content', '跳到正文')}</a>
  ${sidebar(visit, frame)}
  <main id="main" tabindex="-1">
    <h1>${title}</h1>
    <p id="offline" class="banner bad" role="alert" hidden>${say(
      'This page has lost touch with the server and may be out of date. It keeps trying. If that lasts, reload it.',
      '与服务器的连接已中断，页面内容可能已过时。正在重试；如持续如此，请刷新页面。',
    )}</p>
    ${notice && html`<p class="banner good" role="status">${notice}</p>`}
    ${problem && html`<p id="failure" class="banner bad" role="alert">${problem}</p>`}
    <div id="view" data-refresh-ms="${refreshMs}">${body}</div>
  </main>
  <script type="module">${raw(script)}</script>
</body>
</html>`.toString();
}
