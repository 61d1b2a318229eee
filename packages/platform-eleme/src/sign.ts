import { randomUUID } from 'node:crypto';
import { md5, type SignInput, sortedPairs } from '@kucun/core/platform';

/** The secret is signed as one more parameter, and is never sent. */
export function sign({ secret, params }: SignInput): string {
  const { sign: _, ...signed } = params;
  return md5(sortedPairs({ ...signed, secret }, '=', '&')).toUpperCase();
}

export interface Credentials {
  source: string;
  secret: string;
}

/** Requests and the answers to pushes have the same form. */
export function envelope(
  { source, secret }: Credentials,
  cmd: string,
  body: unknown,
  token?: string,
): Record<string, string> {
  const params = {
    cmd,
    source,
    version: '3',
    timestamp: String(Math.floor(Date.now() / 1000)),
    ticket: randomUUID().toUpperCase(),
    encrypt: '',
    body: JSON.stringify(body),
    ...(token && { access_token: token }),
  };
  return { ...params, sign: sign({ secret, params }) };
}
