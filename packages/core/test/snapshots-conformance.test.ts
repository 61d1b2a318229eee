import { memorySnapshots } from '@kucun/core';
import { snapshotsConformance } from '@kucun/testing';
import { test } from 'vitest';

for (const { name, run } of snapshotsConformance({ snapshots: memorySnapshots })) test(name, run);
