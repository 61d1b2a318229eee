import type { OrderEvent, StockLedger, SyncClient } from '@kucun/core';
import { createLedger, createSyncClient, memoryStore, memorySyncStore, memoryTasks } from '@kucun/core';
import type { Simulator } from '@kucun/core/simulator';
import { eleme } from '@kucun/platform-eleme';
import { elemeSimulator } from '@kucun/platform-eleme/simulator';
import { jd } from '@kucun/platform-jd';
import { jdSimulator } from '@kucun/platform-jd/simulator';
import { meituan } from '@kucun/platform-meituan';
import { meituanSimulator } from '@kucun/platform-meituan/simulator';

/** A ledger in memory, and three simulated platforms on loopback that follow it. */
export interface DemoChain {
  ledger: StockLedger;
  sync: SyncClient;
  simulators: Record<'meituan' | 'jd' | 'eleme', Simulator>;
  close(): Promise<void>;
}

/** A day's orders come in a second or two. */
const rateLimit = { requests: 1000, perMs: 1000 };
const app = { appId: 'demo', appKey: 'demo', source: 'demo', secret: 'demo-secret', token: undefined, rateLimit };

export async function openChain(onOrder: (event: OrderEvent) => unknown): Promise<DemoChain> {
  const simulators = {
    meituan: await meituanSimulator(app),
    jd: await jdSimulator(app),
    eleme: await elemeSimulator(app),
  };
  const ledger = createLedger({ store: memoryStore() });
  const platforms = {
    meituan: meituan({ ...app, baseUrl: simulators.meituan.baseUrl }),
    jd: jd({ ...app, baseUrl: simulators.jd.baseUrl }),
    eleme: eleme({ ...app, baseUrl: simulators.eleme.baseUrl }),
  };
  const sync = createSyncClient({ ledger, tasks: memoryTasks(), store: memorySyncStore(), platforms, onOrder });
  for (const [name, simulator] of Object.entries(simulators)) {
    simulator.pushTo({ url: `http://127.0.0.1/${name}`, handler: sync.orderHandler(name) });
  }
  await sync.start();
  const close = async (): Promise<void> => {
    await sync.stop();
    await Promise.all([ledger, ...Object.values(simulators)].map((part) => part.close()));
  };
  return { ledger, sync, simulators, close };
}
