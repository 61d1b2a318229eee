import { Command, CommanderError } from 'commander';
import manifest from '../package.json' with { type: 'json' };
import { addConsole } from './console/command.ts';
import { EXIT, exitCodeOf } from './exit.ts';
import { addOperatingCommands } from './operate/commands.ts';
import { addReplay } from './replay/command.ts';
import { addReplicate } from './replicate/command.ts';
import { addSnapshot } from './snapshot/command.ts';
import { addStockCommands } from './stock/commands.ts';
import { warn } from './terminal.ts';

const EXIT_CODES = 'Exit codes: 0 done, 1 a server failed, 2 bad input, 3 something was found that needs a person.';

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
    .addHelpText('after', `\n${EXIT_CODES}`)
    .exitOverride();
  addStockCommands(program);
  addReplay(program, defaults.sampleFile);
  addOperatingCommands(program);
  addSnapshot(program);
  addReplicate(program);
  addConsole(program);
  try {
    await program.parseAsync(args, { from: 'user' });
  } catch (error) {
    if (error instanceof CommanderError) {
      if (error.exitCode !== 0) process.exitCode = EXIT.badInput;
      return;
    }
    // The reader, such as `head`, has seen all that it wants.
    if ((error as NodeJS.ErrnoException)?.code === 'EPIPE' && !process.stdout.writable) return;
    const { messageOf } = await import('@kucun/core/adapter');
    warn(`kucun: ${messageOf(error)}`);
    process.exitCode = exitCodeOf(error);
  }
}
