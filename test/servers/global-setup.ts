import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { kcat } from './kafka-mock.ts';
import type { Program } from './kind.ts';
import { type KindName, kinds } from './kinds.ts';
import { SUPPLIER_VARIABLE, type Supply } from './needs.ts';
import { NoServerError, obtainServer, type Server } from './obtain.ts';
import { findProgram } from './programs.ts';
import { findOnPath, LOOPBACK } from './system.ts';

/** For an OpenSearch that lives for minutes and does little. Its start then takes half the processor time. */
const SHORT_LIVED_JAVA = '-Xms1g -Xmx1g -XX:TieredStopAtLevel=1 -XX:-UseG1GC -XX:+UseSerialGC -XX:-AlwaysPreTouch';

/** Starts each kind of server when a test first asks for it, and stops them all after the run. */
export default async function setup(): Promise<() => Promise<void>> {
  process.env.OPENSEARCH_JAVA_OPTS ??= SHORT_LIVED_JAVA;
  const servers: Server[] = [];
  const supplies = new Map<string, Promise<Supply>>();
  const supplier = createServer(async (request, response) => {
    const need = decodeURIComponent(request.url?.slice(1) ?? '');
    if (!supplies.has(need)) supplies.set(need, supply(need, servers));
    response.end(JSON.stringify(await supplies.get(need)));
  });
  await once(supplier.listen(0, LOOPBACK), 'listening');
  process.env[SUPPLIER_VARIABLE] = `http://${LOOPBACK}:${(supplier.address() as AddressInfo).port}`;

  return async (): Promise<void> => {
    supplier.close();
    for (const outcome of await Promise.all(supplies.values())) {
      if ('missing' in outcome) console.error(`Tests were left out. ${outcome.missing}`);
    }
    await Promise.all(servers.map((server) => server.stop()));
  };
}

async function supply(need: string, servers: Server[]): Promise<Supply> {
  if (need === 'private kafka') return supplyProgram(kcat);
  if (need === 'promtool') {
    const found = findOnPath(need);
    return found ? { found } : { missing: 'No promtool on the PATH. It comes with Prometheus.' };
  }
  const name = need.replace('private ', '') as KindName;
  if (!Object.hasOwn(kinds, name)) return { failed: `There is no kind of server named ${need}.` };
  if (name !== need) return supplyProgram(kinds[name]);
  try {
    const server = await obtainServer(name);
    servers.push(server);
    return { found: server.url };
  } catch (error) {
    return error instanceof NoServerError ? { missing: error.message } : { failed: String(error) };
  }
}

async function supplyProgram(program: Program): Promise<Supply> {
  try {
    return { found: await findProgram(program) };
  } catch (error) {
    return { missing: `No private ${program.title}: ${(error as Error).message}. Install either.` };
  }
}
