import { cpus, totalmem, type } from 'node:os';
import type { Figures, Ratio } from './suite.ts';

export function number(value: number, decimals: number = 0): string {
  if (Number.isNaN(value)) return '';
  return value.toLocaleString('en-US', { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
}

export function printTable(header: string[], rows: string[][]): void {
  const widths = header.map((title, column) => Math.max(title.length, ...rows.map((row) => row[column]?.length ?? 0)));
  const line = (cells: string[]): string =>
    `| ${widths.map((width, column) => (cells[column] ?? '').padEnd(width)).join(' | ')} |`;
  console.log(`${[header, widths.map((width) => '-'.repeat(width)), ...rows].map(line).join('\n')}\n`);
}

export function printFigures(figures: Figures[], title: string = 'Contestant'): void {
  printTable(
    [title, 'Per second', 'Slowest to fastest turn', 'p50, ms', 'p99, ms', 'Count'],
    figures.map((row) => [
      row.name,
      number(row.perSecond),
      `${number(row.slowestTurnPerSecond)} to ${number(row.fastestTurnPerSecond)}`,
      number(row.p50Ms, 2),
      number(row.p99Ms, 2),
      number(row.count),
    ]),
  );
}

export function printRatios(ratios: Ratio[]): void {
  printTable(
    ['Load', 'Target', 'Measured', 'Met', 'From'],
    ratios.map(({ label, measured, atLeast, atMost, detail }) => {
      const shown = `${number(measured, 2)}×`;
      if (atLeast !== undefined) return [label, `at least ${atLeast}×`, shown, verdict(measured >= atLeast), detail];
      if (atMost !== undefined) return [label, `at most ${atMost}×`, shown, verdict(measured <= atMost), detail];
      return [label, 'none', shown, '', detail];
    }),
  );
}

function verdict(met: boolean): string {
  return met ? 'yes' : '**no**';
}

export function machine(): string {
  const memory = `${number(totalmem() / 2 ** 30)} GiB`;
  return `${cpus().length} × ${cpus()[0]?.model}, ${memory}, ${type()} ${process.arch}, Node ${process.versions.node}`;
}

/** One figure of `ours` divided by the same of `theirs`, if both took part. */
export function ratio(
  figure: 'perSecond' | 'p50Ms' | 'p99Ms',
  ours: Figures | undefined,
  theirs: Figures | undefined,
  target: Pick<Ratio, 'label' | 'atLeast' | 'atMost'>,
): Ratio | undefined {
  if (!ours || !theirs) return undefined;
  const show = (row: Figures): string =>
    `${row.name} ${figure === 'perSecond' ? `${number(row[figure])}/s` : `${number(row[figure], 2)} ms`}`;
  return { ...target, measured: ours[figure] / theirs[figure], detail: `${show(ours)}, ${show(theirs)}` };
}

export function fastest(figures: Figures[]): Figures | undefined {
  return figures.toSorted((a, b) => b.perSecond - a.perSecond)[0];
}
