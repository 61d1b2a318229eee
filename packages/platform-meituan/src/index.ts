import type { PlatformClient } from '@kucun/core';
import { createPlatformClient } from '@kucun/core/platform';
import { type MeituanOptions, protocolOf } from './protocol.ts';

export { sign } from './sign.ts';
export type { MeituanOptions };

/** One app on Meituan's instant retail platform (美团闪购). */
export function meituan(options: MeituanOptions): PlatformClient {
  return createPlatformClient(protocolOf, options);
}
