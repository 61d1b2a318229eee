import { messageOf } from '@kucun/core/adapter';
import { Command, CommanderError } from 'commander';
import manifest from '../package.json' with { type: 'json' };
import { EXIT, exitCodeOf } from './exit.ts';
import { addReplay } from './replay/command.ts';
import { addSnapshot } from './snapshot/command.ts';
import { warn } from './terminal.ts';

export interface Defaults {
  /** What `replay` reads when it is given no file. */
  sampleFile?: string;
}

export async function main(args: readonly string[], defaults: Defaults = {}): Promise<void> {
  const program = new Command('kucun')
    .description('Keeps stock right.')
    .version(manifest.version)
    .configureOutput({ writeErr: (text) => warn(text.trimEnd()) })
    .showHelpAfterError('Add --help to see the options.')
    .exitOverride();
  addReplay(program, defaults.sampleFile);
  addSnapshot(program);
  try {
    await program.parseAsync(args, { from: 'user' });
  } catch (error) {
    if (error instanceof CommanderError) {
      if (error.exitCode !== 0) process.exitCode = EXIT.badInput;
      return;
    }
    warn(`kucun: ${messageOf(error)}`);
    process.exitCode = exitCodeOf(error);
  }
}
