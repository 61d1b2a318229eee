import type { Command } from 'commander';
import { addSetupFlags, lazily } from '../config/flags.ts';

export function addConsole(program: Command): void {
  const command = program
    .command('console')
    .description("serve the operators' console")
    .option('--port <number>', 'the port to listen on; 0 for any that is free', '4280')
    .option('--host <address>', 'the address to listen on', '127.0.0.1')
    .option('--demo', 'show a shop that runs in memory, on simulated platforms')
    .addHelpText('after', '\nKUCUN_CONSOLE_TOKEN signs an operator in, and KUCUN_CONSOLE_READ_ONLY_TOKEN a viewer.');
  addSetupFlags(command).action(lazily(() => import('./run.ts')));
}
