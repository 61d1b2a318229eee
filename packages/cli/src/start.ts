// `npm start`: replays the user's file, or else the sample day, and then shows it on three platforms.
// With `--console`, it serves the console on a demo shop instead.
import { fileURLToPath } from 'node:url';
import { showShelves } from './demo/shelves.ts';
import { main } from './main.ts';

// npm runs scripts in the checkout's root, but the user's paths start from where they typed the command.
process.chdir(process.env.INIT_CWD ?? '.');
const sampleFile = fileURLToPath(new URL('../sample/orders.csv', import.meta.url));
const args = process.argv.slice(2);
const consoleArgs = ['console', '--demo', ...args.filter((arg) => arg !== '--console')];
await main(args.includes('--console') ? consoleArgs : ['replay', ...args], { sampleFile });
if (process.argv.length === 2 && !process.exitCode) await showShelves(sampleFile, console.log);
