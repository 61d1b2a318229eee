import { readAtMost } from '../support/streams.ts';
import { UNREADABLE } from './errors.ts';
import type { PlatformFault, SignedRequest } from './protocol.ts';
import { parseJson } from './wire.ts';

/** Unpacked. A page of 200 products has under 1 MiB. */
const REPLY_BYTES_MAX = 8 * 1024 * 1024;
const TOO_LONG: PlatformFault = { ...UNREADABLE, message: 'The reply is longer than 8 MiB.' };

/** After these, nothing has reached the platform. */
const NEVER_SENT = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT|ERR_(TLS|SSL)_.*|.*CERT.*)$/;

function faultOfStatus(status: number): PlatformFault {
  const fault = { code: `HTTP_${status}`, message: `The platform answered with HTTP status ${status}.` };
  if (status === 429) return { ...fault, kind: 'rate' };
  // A gateway has given up on a request that the service behind it may still carry out.
  if (status === 408 || status === 502 || status === 504) return { ...fault, kind: 'timeout' };
  if (status === 401) return { ...fault, kind: 'token' };
  if (status === 413 || status === 414) return { ...fault, kind: 'item' };
  return { ...fault, kind: status >= 500 ? 'passing' : 'account' };
}

/** It names no URL, because a query may hold a token. */
function faultOfError(error: unknown, timeoutMs: number): PlatformFault {
  const { name, cause } = error as { name?: string; cause?: { code?: string } };
  if (name === 'TimeoutError') return { kind: 'timeout', code: 'TIMEOUT', message: `No reply within ${timeoutMs} ms.` };
  const code = String(cause?.code ?? 'NETWORK');
  if (NEVER_SENT.test(code)) return { kind: 'passing', code, message: 'The platform could not be reached.' };
  return { kind: 'timeout', code, message: 'The connection was lost before the reply.' };
}

/** Never throws. Follows no redirect, which would hand a signed request to another host. */
export async function send(
  { url, body }: SignedRequest,
  timeoutMs: number,
): Promise<{ body?: unknown; fault?: PlatformFault }> {
  try {
    const signal = AbortSignal.timeout(timeoutMs);
    const response = await fetch(url, { method: body ? 'POST' : 'GET', body, signal, redirect: 'manual' });
    const bytes = await readAtMost(response.body, REPLY_BYTES_MAX);
    if (!response.ok) return { fault: faultOfStatus(response.status) };
    return bytes ? { body: parseJson(new TextDecoder().decode(bytes)) } : { fault: TOO_LONG };
  } catch (error) {
    return { fault: faultOfError(error, timeoutMs) };
  }
}
