import type { LevelRow, Shortage, Verification } from '@kucun/core';
import { counted, formatNumber, printable } from '../terminal.ts';
import { scaled } from './earlier.ts';
import type { Movement, Shelf } from './orders.ts';

const LISTED_MAX = 5;

interface Refusal {
  order: string;
  location: string;
  shortages: Shortage[];
}

export interface Report {
  accepted: number;
  refused: number;
  returns: number;
  /** On hand at the end, over the file's SKUs and locations. */
  unitsLeft: number;
  unitsSold: number;
  unitsReturned: number;
  opening: number;
  levels: number;
  /** Every level of the ledger equals its journal and its holds. */
  balanced: boolean;
  bestSellers: (Shelf & { quantity: number })[];
  refusals: Refusal[];
}

export interface Outcome {
  orders: readonly Movement[];
  refused: ReadonlyMap<Movement, Shortage[]>;
  opening: number;
  levels: readonly LevelRow[];
  audit: Verification;
}

export function toReport({ orders, refused, opening, levels, audit }: Outcome): Report {
  const sales = orders.filter((order) => order.kind === 'deduct' && !refused.has(order));
  const returns = orders.filter((order) => order.kind === 'receive');
  const sold = totalsOf(sales);
  const bestSellers = [...sold].sort(([, a], [, b]) => b - a).slice(0, LISTED_MAX);
  return {
    accepted: sales.length,
    refused: refused.size,
    returns: returns.length,
    unitsLeft: units(levels.map(({ onHand }) => scaled(onHand))),
    unitsSold: units([...sold.values()]),
    unitsReturned: units([...totalsOf(returns).values()]),
    opening,
    levels: levels.length,
    balanced: audit.ok,
    bestSellers: bestSellers.map(([shelf, quantity]) => ({ ...shelf, quantity: units([quantity]) })),
    refusals: orders.flatMap((order) => {
      const shortages = refused.get(order);
      return shortages ? [{ order: order.id, location: order.location, shortages }] : [];
    }),
  };
}

function totalsOf(movements: readonly Movement[]): Map<Shelf, number> {
  const totals = new Map<Shelf, number>();
  for (const { lines } of movements) {
    for (const [shelf, quantity] of lines) totals.set(shelf, (totals.get(shelf) ?? 0) + quantity);
  }
  return totals;
}

/** Sums thousandths as big integers, because many large levels add up to more than a double holds exactly. */
function units(thousandths: readonly number[]): number {
  return Number(`${thousandths.reduce((sum, value) => sum + BigInt(value), 0n)}e-3`);
}

export function formatReport(report: Report): string {
  const { accepted, refused, returns, unitsLeft, opening, levels } = report;
  const stock = opening > 0 ? `, each opened with ${formatNumber(opening)} (--opening)` : '';
  const row = (label: string, text: string): string => `${label.padEnd(12)}${text}`;
  const lines = [
    row('Accepted', `${counted(accepted, 'order')}, ${counted(report.unitsSold, 'unit')}`),
    row('Refused', counted(refused, 'order')),
    row('Returns', `${counted(returns, 'order')}, ${counted(report.unitsReturned, 'unit')}`),
    row('Units left', `${formatNumber(unitsLeft)} in ${counted(levels, 'level')}${stock}`),
    ...section('Sold most', report.bestSellers.map(formatSeller)),
    ...section('Refused for lack of stock', report.refusals.slice(0, LISTED_MAX).map(formatRefusal)),
    ...(refused > LISTED_MAX ? [`  and ${formatNumber(refused - LISTED_MAX)} more, which --json lists`] : []),
    '',
    report.balanced
      ? 'The books balance: every level equals the sum of its journal.'
      : 'The books DO NOT balance. ledger.verify() lists the differences, and ledger.rebuild() mends them.',
  ];
  return lines.map(printable).join('\n');
}

function section(title: string, rows: readonly string[]): string[] {
  return rows.length === 0 ? [] : ['', title, ...rows.map((row) => `  ${row}`)];
}

function formatSeller({ sku, location, quantity }: Report['bestSellers'][number]): string {
  return `${sku} at ${location}: ${formatNumber(quantity)}`;
}

function formatRefusal({ order, location, shortages }: Refusal): string {
  const { sku, requested, available } = shortages[0] as Shortage;
  const others = shortages.length > 1 ? `; ${counted(shortages.length - 1, 'more short line')}` : '';
  return `${order} at ${location}: wanted ${formatNumber(requested)} of ${sku}, had ${formatNumber(available)}${others}`;
}
