import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { type Book, type CallLine, type Command, commandKey, entryKey, type Outcome, readLines } from './evidence.ts';

export interface Call {
  caller: string;
  sentAt: number;
  /** Absent if the caller died first. */
  outcome?: Outcome;
}

/** A command, with every call that sent it and how often the journal has it. */
export interface Sent {
  command: Command;
  calls: Call[];
  applied: number;
}

export interface Calls {
  commands: Map<string, Sent>;
  /** What `store:lost` named. */
  reportedLost: Set<string>;
  lossEvents: number[];
}

export async function readCalls(directory: string): Promise<Record<Book, Calls>> {
  const empty = (): Calls => ({ commands: new Map(), reportedLost: new Set(), lossEvents: [] });
  const books = { default: empty(), flash: empty() };
  for (const file of readdirSync(directory)) {
    const caller = /^calls-(.*)\.ndjson$/.exec(file)?.[1];
    if (caller) await readLog(join(directory, file), caller, books);
  }
  return books;
}

async function readLog(file: string, caller: string, books: Record<Book, Calls>): Promise<void> {
  const open = new Map<number, Call>();
  for await (const line of readLines<CallLine>(file)) {
    if (line[0] === 'sent') {
      const [, number, sentAt, book, command] = line;
      const call: Call = { caller, sentAt, outcome: undefined };
      const key = commandKey(command);
      const earlier = books[book].commands.get(key);
      if (earlier) earlier.calls.push(call);
      else books[book].commands.set(key, { command, calls: [call], applied: 0 });
      open.set(number, call);
    } else if (line[0] === 'told') {
      (open.get(line[1]) as Call).outcome = line[3];
      open.delete(line[1]);
    } else if (line[0] === 'lost') {
      const [, at, book, missing] = line;
      books[book].lossEvents.push(at);
      for (const named of missing) books[book].reportedLost.add(entryKey(named));
    }
  }
}
