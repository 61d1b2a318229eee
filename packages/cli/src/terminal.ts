const REDRAW_MS = 100;
const LOG_EVERY_MS = 2000;
const BAR_WIDTH = 30;

const numbers = new Intl.NumberFormat('en', { maximumFractionDigits: 3 });

export function formatNumber(value: number): string {
  return numbers.format(value);
}

export function counted(count: number, noun: string): string {
  return `${formatNumber(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** Text from a file or a database must not be able to move the cursor or start a line. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`);
}

/** All messages pass through here, because any of them may quote an argument that is a URL with a password. */
export function warn(message: string): void {
  const safe = message.replace(/(:\/\/[^:/\s]*:).*@/g, '$1***@').replace(/([?&]password\d?=)[^&\s]*/gi, '$1***');
  process.stderr.write(`${safe.split('\n').map(printable).join('\n')}\n`);
}

/** Writes to stderr only: a bar on a terminal, and a line now and then in a log. */
export class Progress {
  readonly #label: string;
  readonly #total: number;
  #done = 0;
  #shownAt: number = performance.now();

  constructor(label: string, total: number) {
    this.#label = label;
    this.#total = total;
  }

  advance(count: number): void {
    this.#done += count;
    const isDue = performance.now() - this.#shownAt >= (process.stderr.isTTY ? REDRAW_MS : LOG_EVERY_MS);
    if (!isDue && this.#done < this.#total) return;
    this.#shownAt = performance.now();
    const text = `${this.#label}: ${formatNumber(this.#done)} of ${formatNumber(this.#total)}`;
    const bar = '█'.repeat(Math.round((BAR_WIDTH * this.#done) / this.#total)).padEnd(BAR_WIDTH, '░');
    process.stderr.write(process.stderr.isTTY ? `\r${bar} ${text}` : `${text}\n`);
  }

  end(): void {
    if (process.stderr.isTTY) process.stderr.write('\r\x1b[K');
  }
}
