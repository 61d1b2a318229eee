import { html as template } from 'hono/html';
import type { HtmlEscapedString } from 'hono/utils/html';

export type Html = HtmlEscapedString;
/** Text is escaped. `false`, `null` and `undefined` show nothing. */
export type Content = Html | string | number | boolean | null | undefined | readonly Content[];

/** No value is a promise, so neither is the result. */
export const html = template as (strings: TemplateStringsArray, ...values: Content[]) => Html;
