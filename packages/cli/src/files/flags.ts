import { type Command, Option } from 'commander';

/** How to read a file: the options of `TableFlags`, and those that name its columns. */
export function addTableFlags(command: Command, columns: Record<string, string>): Command {
  command.optionsGroup('Reading the file:');
  for (const [name, what] of Object.entries(columns))
    command.option(`--${name}-column <header>`, `the column of ${what}`);
  return command
    .option(
      '--ignore-column <header>',
      'pass over a column; may be repeated',
      (header: string, others: string[] = []) => [...others, header],
    )
    .addOption(new Option('--decimal <mark>', "the quantities' decimal mark").choices(['.', ',']))
    .option('--encoding <name>', "a CSV file's encoding, such as gbk or windows-1252 (default: UTF-8)")
    .option('--sheet <name>', "a workbook's sheet (default: the one that has the columns)");
}
