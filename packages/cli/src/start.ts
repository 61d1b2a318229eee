// `npm start`: replays the user's file, or else the sample day, and then shows it on three platforms.
import { fileURLToPath } from 'node:url';
import { showShelves } from './demo/shelves.ts';
import { main } from './main.ts';

// npm runs scripts in the checkout's root, but the user's paths start from where they typed the command.
process.chdir(process.env.INIT_CWD ?? '.');
const sampleFile = fileURLToPath(new URL('../sample/orders.csv', import.meta.url));
await main(['replay', ...process.argv.slice(2)], { sampleFile });
if (process.argv.length === 2 && !process.exitCode) await showShelves(sampleFile, console.log);
