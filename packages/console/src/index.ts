export { type ConsoleHandler, createConsole } from './console.ts';
export type { ConsoleOptions, ConsoleSettings, Verdict, Visitor } from './options.ts';
