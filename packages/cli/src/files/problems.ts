import { KucunError } from '@kucun/core';
import { counted, formatNumber } from '../terminal.ts';

const KEPT_MAX = 100_000;

export interface Problem {
  line: number;
  /** From 1. */
  column: number;
  header?: string;
  message: string;
}

function describe({ line, column, header, message }: Problem): string {
  return `Line ${line}, column ${column}${header ? ` (${header})` : ''}: ${message}`;
}

/** A file's bad rows, gathered so that one run names them all. */
export class Problems {
  count = 0;
  readonly #kept: Problem[] = [];

  add(problem: Problem): void {
    if (++this.count <= KEPT_MAX) this.#kept.push(problem);
  }

  list(): Problem[] {
    return this.#kept.sort((a, b) => a.line - b.line);
  }

  throwIfAny(shownMax: number): void {
    if (this.count === 0) return;
    const title = `The file has ${counted(this.count, 'bad row')}. Nothing was written.`;
    const more = this.count > shownMax ? [`… and ${formatNumber(this.count - shownMax)} more.`] : [];
    throw new KucunError('INVALID_INPUT', [title, ...this.list().slice(0, shownMax).map(describe), ...more].join('\n'));
  }
}
