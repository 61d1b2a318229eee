import { memoryQueue } from '@kucun/core';
import { partitionOf } from '@kucun/core/adapter';
import { queueConformance } from '@kucun/testing';
import { expect, test } from 'vitest';

const topicBytesMax = 2 ** 20;
for (const { name, run } of queueConformance({ queue: () => memoryQueue({ topicBytesMax }), topicBytesMax }))
  test(name, run);

test('spreads numbered keys evenly', () => {
  const counts = new Array(8).fill(0);
  for (let id = 0; id < 8000; id++) counts[partitionOf(String(id), 8)]++;
  expect(Math.min(...counts)).toBeGreaterThan(850);
});
