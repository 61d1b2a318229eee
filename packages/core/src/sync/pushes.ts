import type { Push } from '../platform/protocol.ts';
import { readAtMost } from '../support/streams.ts';

const BODY_BYTES_MAX = 1024 * 1024;
/** Anyone can send a push, and each field is decoded and sorted before its signature is known. */
const FIELDS_MAX = 1000;

export type PushHandler = (request: Request) => Promise<Response>;

/** `undefined` if it is too large. */
export async function pushOf(request: Request, registeredUrl?: string): Promise<Push | undefined> {
  const body = await readAtMost(request.body, BODY_BYTES_MAX);
  if (!body) return undefined;
  const { origin, pathname, searchParams } = new URL(request.url);
  const form = new URLSearchParams(body.toString());
  if (searchParams.size + form.size > FIELDS_MAX) return undefined;
  const params = Object.fromEntries([...searchParams, ...form]);
  return { method: request.method, url: registeredUrl ?? origin + pathname, params };
}
