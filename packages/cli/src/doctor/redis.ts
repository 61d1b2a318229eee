import type { Redis } from 'ioredis';
import { type Finding, findingsOf, type Rule } from './finding.ts';

/** As a cache, Redis may lose anything. What it alone holds, it may not. */
function rulesFor(decides: boolean): Rule[] {
  const severity = decides ? 'fault' : 'warning';
  const lost = (when: string): string =>
    decides
      ? `Acknowledged commands can be lost ${when}, and their stock sold again.`
      : `Tasks and queues kept here can be lost ${when}. A ledger's cache is safe.`;
  return [
    {
      severity: 'fault',
      setting: 'redis_version',
      isWrong: (version) => version.localeCompare('6.2', 'en', { numeric: true }) < 0,
      consequence: "kucun's scripts need Redis 6.2 or later.",
      remedy: 'Upgrade Redis.',
    },
    {
      severity: 'fault',
      setting: 'role',
      isWrong: (role) => role !== 'master',
      consequence: 'A replica takes no writes.',
      remedy: 'Name the primary in the URL.',
    },
    {
      severity,
      setting: 'maxmemory_policy',
      isWrong: (policy, { maxmemory }) =>
        decides ? policy !== 'noeviction' : maxmemory !== '0' && policy.startsWith('allkeys'),
      consequence: lost('when memory is full'),
      remedy: 'CONFIG SET maxmemory-policy noeviction',
    },
    {
      severity,
      setting: 'aof_enabled',
      isWrong: (enabled) => enabled === '0',
      consequence: lost('in a restart'),
      remedy: 'CONFIG SET appendonly yes',
    },
  ];
}

/** It reads INFO, since hosted servers often refuse CONFIG. */
export async function examineRedis(client: Redis, decides: boolean): Promise<Finding[]> {
  const lines = (await client.info()).split('\r\n');
  const findings = findingsOf(rulesFor(decides), Object.fromEntries(lines.map((line) => line.split(':', 2))));
  if (!decides) return findings;
  const consequence = 'Commands that are not yet in MySQL are lost if Redis crashes or fails over.';
  return [
    ...findings,
    { severity: 'warning', setting: 'acknowledge', value: 'redis', consequence, remedy: 'Use it only for a burst.' },
  ];
}
