// Runs one command line in a process of its own, and reports its time and peak memory.
import 'mysql2/promise';
import '../../../packages/cli/src/config/from-flags.ts';
import '../../../packages/cli/src/stock/export.ts';
import '../../../packages/cli/src/stock/import.ts';
import { main } from '../../../packages/cli/src/main.ts';
import { peakRssBytes } from '../../harness/processes.ts';

// The imports above keep the compiling of sources, which an installed package does not need, out of the time.
const startMs = performance.now();
await main(process.argv.slice(2));
console.log(JSON.stringify({ elapsedMs: performance.now() - startMs, peakMb: peakRssBytes() / 1e6 }));
