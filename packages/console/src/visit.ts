import type { Parts, Refused } from '@kucun/core';
import type { Html } from './html.ts';
import type { Visitor } from './options.ts';
import type { Pulse } from './pulse.ts';
import type { SlowWork } from './slow-work.ts';
import { TERMS, type Term } from './terms.ts';
import type { Language, Phrase, Zone } from './wording.ts';

/** What all requests to one console share. */
export interface Site {
  readonly parts: Parts;
  readonly zone: Zone;
  readonly pulse: Pulse;
  readonly slowWork: SlowWork;
  readonly refreshMs: number;
  log(error: unknown): void;
}

export interface View {
  /** Default: the page's. */
  title?: string;
  body: Html;
  /** The body is fetched again after this long. */
  refreshMs?: number;
}

/** One screen, chosen by `?page=`. As links differ only in their query, the console works under any path. */
export interface Page {
  title: Phrase;
  /** For a page that is not in the menu: the one that it belongs to. */
  under?: string;
  needs?: keyof Parts;
  view(visit: Visit): Promise<View | Response>;
  /** By a form's `do`. Only operators reach these. Each gives what to tell them. */
  actions?: Record<string, (visit: Visit) => Promise<Phrase>>;
}

/** Something that the visitor can put right. Nothing was changed. */
export class Objection extends Error {
  readonly phrase: Phrase;
  readonly status: number;

  constructor(phrase: Phrase, status: number = 400) {
    super(phrase[0]);
    this.phrase = phrase;
    this.status = status;
  }
}

const REFUSALS: Partial<Record<Refused['reason'], Phrase>> = {
  insufficient: ['That would take stock on hand below zero.', '实物库存不能小于零。'],
  stale: [
    'This level has moved since you opened it. Look at its history, then send the count again.',
    '打开页面后库存已有变动。请查看流水后重新提交盘点。',
  ],
  conflict: [
    'This form was sent before with other values. Check the history first.',
    '该表单已用其他内容提交过，请先查看流水。',
  ],
};

export function refusal({ reason }: Refused): Objection {
  return new Objection(REFUSALS[reason] ?? [`The ledger refused: ${reason}.`, `账本已拒绝：${reason}。`], 409);
}

/** One request. */
export class Visit {
  readonly site: Site;
  readonly language: Language;
  readonly query: URLSearchParams;
  visitor: Visitor | undefined;
  /** Empty unless a form was posted. */
  form: URLSearchParams = new URLSearchParams();

  constructor(site: Site, language: Language, query: URLSearchParams) {
    this.site = site;
    this.language = language;
    this.query = query;
  }

  get canWrite(): boolean {
    return this.visitor?.role === 'operator';
  }

  readonly say = (en: string, zh: string): string => (this.language === 'zh' ? zh : en);

  readonly term = (name: Term): string => this.say(...(TERMS[name] ?? [name, name]));

  /** An empty field is one that was not given. */
  param(name: string): string | undefined {
    return this.query.get(name) || undefined;
  }

  params<Name extends string>(...names: Name[]): Partial<Record<Name, string>> {
    const given = names.filter((name) => this.param(name) !== undefined);
    return Object.fromEntries(given.map((name) => [name, this.param(name)])) as Partial<Record<Name, string>>;
  }

  /** A posted field that must be filled in. */
  field(name: string): string {
    const value = this.form.get(name) ?? '';
    if (value.trim() === '') throw new Objection(['Fill in every field.', '请填写所有字段。']);
    return value;
  }

  numberField(name: string): number {
    const value = this.field(name).trim();
    if (/^[+-]?(\d+\.?\d*|\.\d+)$/.test(value)) return Number(value);
    throw new Objection(['Write the number in digits, such as 12 or 0.5.', '请输入数字，例如 12 或 0.5。']);
  }

  /** The rows that were ticked. An empty choice must never be taken for all. */
  chosen(): string[] {
    if (this.form.has('chosen')) return this.form.getAll('chosen');
    throw new Objection(['Choose at least one row.', '请至少选择一行。']);
  }

  instant(local: string): number {
    const at = this.site.zone.read(local);
    if (Number.isNaN(at)) throw new Objection(['Give a date and a time.', '请填写日期和时间。']);
    return at;
  }

  /** This page's address, with these parameters changed. */
  here(changes: Record<string, string | undefined> = {}): string {
    return href({ ...Object.fromEntries(this.query), ...changes });
  }
}

export function href(params: Record<string, string | null | undefined>): string {
  const given = Object.entries(params).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return `?${new URLSearchParams(given)}`;
}
