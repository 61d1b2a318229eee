import { NAME_LENGTH_MAX } from '../access.ts';
import { html } from '../html.ts';
import type { View, Visit } from '../visit.ts';
import { note } from '../widgets.ts';

export function signInView({ say, form }: Visit): View {
  const body = html`<form class="card narrow" method="post">
    <label>${say('Your name', '姓名')}
      <input name="name" value="${form.get('name')}" required autofocus autocomplete="username" maxlength="${NAME_LENGTH_MAX}">
    </label>
    <label>${say('Token', '令牌')}<input name="token" type="password" required autocomplete="current-password"></label>
    ${note(say('Your name is recorded with each change that you make.', '您的每次更改都会记录此姓名。'))}
    <button class="primary" name="do" value="sign-in">${say('Sign in', '登录')}</button>
  </form>`;
  return { title: say('Sign in', '登录'), body };
}
