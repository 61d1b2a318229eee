import { ask, numberOf, recordOf, type TokenPushProtocol, textOf, tokenIn } from '@kucun/core/platform';
import { ANSWERS } from './orders.ts';

/** JD pushes a token when a person authorises the app, or renews that, in its portal. */
export function tokenPushOf(appKey: string): TokenPushProtocol {
  return {
    read({ params }) {
      const { token: accessToken, expires_in: lifeS, time, venderId } = recordOf(params.token);
      const token = tokenIn(accessToken, lifeS, numberOf(time));
      return token && { token, merchantId: textOf(venderId) ?? '' };
    },
    answer: (outcome) => ANSWERS[outcome],
    async prove(caller) {
      await caller.call(caller.mappings.catalogue, { params: { pageNo: 1, pageSize: 1 } });
    },
    async confirm(caller, oldToken, newToken) {
      await ask(caller, 'token', { appKey, oldToken, newToken });
    },
  };
}
