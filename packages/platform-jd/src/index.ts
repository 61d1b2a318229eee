import type { PlatformClient } from '@kucun/core';
import { createPlatformClient } from '@kucun/core/platform';
import { type JdOptions, protocolOf } from './protocol.ts';

export { sign } from './sign.ts';
export type { JdOptions };

/** One merchant on JD Daojia (京东到家). */
export function jd(options: JdOptions): PlatformClient {
  return createPlatformClient(protocolOf, options);
}
