import { BOOKS, type Ending, type Levels, levelName, type Picture, sellable } from './evidence.ts';
import type { Findings } from './findings.ts';
import type { Model } from './model.ts';

function compareLevels(findings: Findings, what: string, copy: Levels, record: Levels, names: string[]): void {
  for (const name of names) {
    if (String(copy[name]) !== String(record[name]))
      findings.add('diverged', `${what} has ${copy[name]} for ${name}, and the record ${record[name]}`);
  }
}

export function judgeCopies(findings: Findings, ending: Ending): void {
  const { record, cache, decider, levelIndex } = ending;
  // The cache may lack any level, but holds no wrong one.
  compareLevels(findings, 'the cache', cache, record.default, Object.keys(cache));
  compareLevels(findings, 'the deciding Redis', decider, record.flash, Object.keys(record.flash));
  compareLevels(findings, 'the index', levelIndex, record.default, Object.keys({ ...levelIndex, ...record.default }));
  const [indexed, orders] = [new Set(ending.orderIndex), new Set(ending.orders)];
  for (const id of new Set([...indexed, ...orders])) {
    if (indexed.has(id) !== orders.has(id)) findings.add('diverged', `only one of table and index has the order ${id}`);
  }
  for (const [location, shelf] of Object.entries(ending.shelves)) {
    for (const [sku, stock] of Object.entries(shelf)) {
      const level = record.default[levelName(location, sku)];
      const due = level ? Math.max(0, Math.floor(sellable(level))) : 0;
      if (stock !== due) findings.add('diverged', `the shelf of ${location} has ${stock} ${sku}, not ${due}`);
    }
  }
  for (const book of BOOKS) {
    if (Object.keys(record[book]).length === 0) findings.add('missing', `the ${book} book is empty`);
  }
}

/** The model must stand at the picture's position. A snapshot equals it; the cache may be ahead of it, never behind. */
export function judgePicture(findings: Findings, { of, position, levels }: Picture, model: Model): void {
  for (const name of new Set([...Object.keys(levels), ...(of === 'snapshot' ? model.levels.keys() : [])])) {
    const [shown, due] = [levels[name], model.level(name)];
    if (of === 'cache' && (shown?.[5] ?? 0) > due[5]) continue;
    if (!shown?.every((value, field) => value === due[field]))
      findings.add('diverged', `at position ${position}, the ${of} had ${shown} for ${name}, and the record ${due}`);
  }
}
