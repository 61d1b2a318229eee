import type { PlatformClient } from '@kucun/core';
import { createPlatformClient } from '@kucun/core/platform';
import { type ElemeOptions, protocolOf } from './protocol.ts';

export { sign } from './sign.ts';
export type { ElemeOptions };

/** One app on the retail platform of Ele.me (饿了么零售). */
export function eleme(options: ElemeOptions): PlatformClient {
  return createPlatformClient(protocolOf, options);
}
