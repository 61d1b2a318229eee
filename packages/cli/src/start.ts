// `npm start`: replays the user's file, or else the sample day.
import { fileURLToPath } from 'node:url';
import { main } from './main.ts';

// npm runs scripts in the checkout's root, but the user's paths start from where they typed the command.
process.chdir(process.env.INIT_CWD ?? '.');
const sampleFile = fileURLToPath(new URL('../sample/orders.csv', import.meta.url));
await main(['replay', ...process.argv.slice(2)], { sampleFile });
