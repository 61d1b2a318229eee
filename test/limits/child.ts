// Tries the limits whose names are its arguments, and prints a line of JSON for each.
import { peakRssBytes } from '../../bench/harness/processes.ts';
import { LIMITS } from './all.ts';

async function attempt(limit, size) {
  const work = await limit.prepare(size);
  const before = process.cpuUsage();
  const failure = await (async () => void (await work()))().catch((error) => `${error.code}: ${error.message}`);
  const { user, system } = process.cpuUsage(before);
  return { failure: failure?.slice(0, 500), cpuMs: Math.round((user + system) / 1000) };
}

for (const name of process.argv.slice(2)) {
  const limit = LIMITS[name];
  const [past, at] = [await attempt(limit, limit.past ?? limit.at + 1), await attempt(limit, limit.at)];
  const line = JSON.stringify({ name, at, past, peakRssMb: Math.round(peakRssBytes() / 1e6) });
  await new Promise((resolve) => process.stdout.write(`${line}\n`, resolve));
}
process.exit();
