import { KucunError } from '../support/errors.ts';
import type { PlatformFault } from './protocol.ts';

export const UNREADABLE: PlatformFault = {
  kind: 'passing',
  code: 'BAD_REPLY',
  message: 'The reply could not be read.',
};

/** A read or a raw call has failed. */
export class PlatformError extends KucunError {
  readonly fault: PlatformFault;

  /** `call` names what was asked, such as `jd order/es/query`. */
  constructor(call: string, fault: PlatformFault) {
    super('PLATFORM_FAILED', `${call} failed with ${fault.code}: ${fault.message}`);
    this.fault = fault;
  }
}
