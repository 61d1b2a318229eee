import { eleme } from 'kucun/eleme';
import { elemeSimulator } from 'kucun/eleme/simulator';
import { jd } from 'kucun/jd';
import { jdSimulator } from 'kucun/jd/simulator';
import { meituan } from 'kucun/meituan';
import { meituanSimulator } from 'kucun/meituan/simulator';

const meituanApp = { appId: '1000', secret: 'example-secret' };
const jdApp = { appKey: 'example-key', secret: 'example-secret', token: 'example-token' };
const elemeApp = { source: '10001', secret: 'example-secret' };

/** Each is an HTTP server on loopback. */
export const simulators = {
  meituan: await meituanSimulator(meituanApp),
  jd: await jdSimulator(jdApp),
  eleme: await elemeSimulator(elemeApp),
};

/** Without `baseUrl`, a client talks to the live platform. */
export const platforms = {
  meituan: meituan({ ...meituanApp, baseUrl: simulators.meituan.baseUrl }),
  jd: jd({ ...jdApp, baseUrl: simulators.jd.baseUrl }),
  eleme: eleme({ ...elemeApp, baseUrl: simulators.eleme.baseUrl }),
};
