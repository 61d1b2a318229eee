import { withoutSecrets } from '@kucun/core/adapter';

const REDRAW_MS = 100;
const LOG_EVERY_MS = 2000;
const BAR_WIDTH = 30;

let numbers: Intl.NumberFormat | undefined;

export function formatNumber(value: number): string {
  numbers ??= new Intl.NumberFormat('en', { maximumFractionDigits: 3 });
  return numbers.format(value);
}

export function counted(count: number, noun: string): string {
  return `${formatNumber(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** Text from a file or a database must not be able to move the cursor or start a line. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`);
}

export function formatTime(at: number): string {
  return `${new Date(at).toISOString().slice(0, 19)}Z`;
}

/** Chinese characters and emoji take two columns. */
function widthOf(text: string): number {
  const wide = text.match(/[\u2E80-\uA4CF\uAC00-\uD7A3\uF900-\uFAFF\uFF01-\uFF60]|\p{Emoji_Presentation}/gu);
  return [...text].length + (wide?.length ?? 0);
}

/** Aligned lines under the rows' field names. A column that no row fills is left out. */
export function formatTable(rows: readonly Record<string, string | number | undefined>[]): string[] {
  const names = Object.keys(rows[0] ?? {}).filter((name) => rows.some((row) => row[name] !== undefined));
  const columns = names.map((name) => {
    const cells = rows.map(({ [name]: cell = '' }) =>
      typeof cell === 'number' ? formatNumber(cell) : printable(cell),
    );
    const width = cells.reduce((widest, cell) => Math.max(widest, widthOf(cell)), name.length);
    const isNumeric = rows.some((row) => typeof row[name] === 'number');
    return [name, ...cells].map((cell) => {
      const padding = ' '.repeat(width - widthOf(cell));
      return isNumeric ? padding + cell : cell + padding;
    });
  });
  return (columns[0] ?? []).map((_, at) =>
    columns
      .map((cells) => cells[at])
      .join('  ')
      .trimEnd(),
  );
}

export function print(lines: readonly string[]): void {
  if (lines.length > 0) console.log(lines.map(printable).join('\n'));
}

export function printJson(value: unknown): void {
  console.log(JSON.stringify(value));
}

/** A command's result, for a program or for a person. */
export function report({ json }: { json?: boolean }, value: unknown, lines: readonly string[]): void {
  if (json) printJson(value);
  else print(lines);
}

/** All messages pass through here, because any of them may quote an argument that is a URL with a password. */
export function warn(message: string): void {
  process.stderr.write(`${withoutSecrets(message).split('\n').map(printable).join('\n')}\n`);
}

/** Writes to stderr only: a bar on a terminal, and a line now and then in a log. */
export class Progress {
  readonly #label: string;
  readonly #total: number;
  #done = 0;
  #shownAt: number = performance.now();

  constructor(label: string, total: number = Number.POSITIVE_INFINITY) {
    this.#label = label;
    this.#total = total;
  }

  get done(): number {
    return this.#done;
  }

  /** Counts the rows as they pass. */
  async *over<Row>(rows: AsyncIterable<Row>): AsyncGenerator<Row> {
    try {
      for await (const row of rows) {
        this.advance(1);
        yield row;
      }
    } finally {
      this.end();
    }
  }

  advance(count: number): void {
    this.#done += count;
    const isDue = performance.now() - this.#shownAt >= (process.stderr.isTTY ? REDRAW_MS : LOG_EVERY_MS);
    if (!isDue && this.#done < this.#total) return;
    this.#shownAt = performance.now();
    const hasTotal = Number.isFinite(this.#total);
    const text = `${this.#label}: ${formatNumber(this.#done)}${hasTotal ? ` of ${formatNumber(this.#total)}` : ''}`;
    const bar = '█'.repeat(Math.round((BAR_WIDTH * this.#done) / this.#total)).padEnd(BAR_WIDTH, '░');
    process.stderr.write(process.stderr.isTTY ? `\r${hasTotal ? `${bar} ` : ''}${text}` : `${text}\n`);
  }

  end(): void {
    if (process.stderr.isTTY) process.stderr.write('\r\x1b[K');
  }
}
