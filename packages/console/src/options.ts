import type { Logger, Parts } from '@kucun/core';

/** Who is asking. `name` is journalled as the actor of each change. */
export type Visitor =
  /** An `operator` may change things; a `viewer` only looks. */
  | { name: string; role: 'operator' | 'viewer' }
  /** Sees that shop's reminder page, and nothing else. */
  | { name: string; role: 'shop'; shop: string };

/** Nobody is refused with 403. A `Response`, such as a redirect to the host's sign-in, is sent as it is. */
export type Verdict = Visitor | Response | undefined | null | false;

/** How the console is guarded and shown. It needs `authorize`, or else a token. */
export interface ConsoleSettings<Context = unknown> {
  /** Asked on every request. `context` is what the handler was given beside the request; for `node`, Node's request. */
  authorize?(request: Request, context: Context): Verdict | Promise<Verdict>;
  /** Signs an operator in. At least 16 characters. */
  token?: string;
  /** Signs a viewer in. */
  readOnlyToken?: string;
  /** Of the times shown and entered. Default: the process's. */
  timeZone?: string;
  /** How often the overview refreshes, and a started console samples its charts. Default 5 seconds. */
  refreshMs?: number;
  /** Told of each change and who made it, and of failures, whose details no page shows. */
  logger?: Logger;
}

export interface ConsoleOptions<Context = unknown> extends Parts, ConsoleSettings<Context> {}
