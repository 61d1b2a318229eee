import assert from 'node:assert/strict';
import type { Occurrence } from '@kucun/core';
import { eventually } from '../waiting.ts';
import { BRISK, type Cases } from './crew.ts';

const DAY_MS = 86_400_000;
const SHANGHAI_MIDNIGHT = { cron: '0 0 * * *', timeZone: 'Asia/Shanghai', ...BRISK };

function lastMidnight(now: number): number {
  return now - ((now + DAY_MS / 3) % DAY_MS);
}

export const scheduleCases: Cases = {
  async 'missed occurrences run in order, once across processes'(crew) {
    const { a, b, name } = crew;
    const last = lastMidnight(await a.now());
    const ran: number[] = [];
    const run = ({ at }: Occurrence): unknown => at <= last && ran.push((last - at) / DAY_MS);
    const options = { name, run, catchUp: 'all', since: last - 6 * DAY_MS, ...SHANGHAI_MIDNIGHT } as const;
    const schedules = await Promise.all([a, b, a].map((tasks) => crew.start(tasks.schedule(options))));
    await eventually(() => assert.ok(ran.includes(0)));
    await Promise.all(schedules.map((schedule) => schedule.stop()));
    assert.deepEqual(ran, [5, 4, 3, 2, 1, 0]);
  },

  async 'by default only the latest missed one runs'(crew) {
    const { a, name } = crew;
    const last = lastMidnight(await a.now());
    const ran: number[] = [];
    await crew.start(a.schedule({ name, since: 0, run: ({ at }) => ran.push(at), ...SHANGHAI_MIDNIGHT }));
    await eventually(() => assert.ok(ran.length > 0));
    assert.ok([last, last + DAY_MS].includes(Number(ran[0])));
  },

  async 'one that a stopping process gave up is run by another'(crew) {
    const { a, b, name } = crew;
    const ran: number[] = [];
    const options = { name, since: 0, catchUp: 'all', graceMs: 0, ...SHANGHAI_MIDNIGHT } as const;
    const run = ({ at }: Occurrence): Promise<never> => new Promise(() => ran.push(at));
    const first = await crew.start(a.schedule({ ...options, run }));
    await eventually(() => assert.equal(ran.length, 1));
    await crew.start(b.schedule({ ...options, run }));
    await first.stop();
    await eventually(() => assert.deepEqual(ran, [(DAY_MS * 2) / 3, (DAY_MS * 2) / 3]));
  },
};
