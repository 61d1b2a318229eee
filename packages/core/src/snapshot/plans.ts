import type { Time } from '../support/clock.ts';
import * as input from '../support/input.ts';
import { Calendar } from '../tasks/calendar.ts';
import type { TaskState } from '../tasks/state.ts';
import type { Context } from './options.ts';
import type { StockRow } from './rows.ts';

export interface SnapshotSettings {
  /** `null` for the snapshot of all owners. */
  owner: string | null;
  /** When it is taken; `null` for only by `run()`. Default `0 0 * * *`. */
  cron: string | null;
  /** Of the schedule and its dates. Default `UTC`. */
  timeZone: string;
  /** Written into each row whose source names none. */
  seller: string | null;
  /** `null` for all. */
  locations: readonly string[] | null;
  /** Snapshots dated more than this many days back are removed; `null` for never. Default 90. */
  retentionDays: number | null;
}

export interface SettingsChange extends Partial<SnapshotSettings> {
  /** For new settings: occurrences after this count as missed, and are caught up. Default: now. */
  since?: Time;
}

export interface Plan extends SnapshotSettings {
  /** The next occurrence of the schedule. */
  nextAt: number | null;
}

/** A plan without a schedule still has its old snapshots removed. */
const DAILY = '0 0 * * *';
const DEFAULTS = { cron: DAILY, timeZone: 'UTC', seller: null, locations: null, retentionDays: 90 };

export function checkedOwner(owner: unknown): string | null {
  return owner === undefined || owner === null ? null : input.name(owner, 'owner');
}

function checkedLocations(locations: readonly string[]): string[] {
  if (!Array.isArray(locations) || locations.length === 0 || locations.length > input.LINES_MAX) {
    throw input.expected('locations', `a list of 1 to ${input.LINES_MAX}, or null for all`, locations);
  }
  return [...new Set(locations.map((location) => input.name(location, 'A location')))];
}

function checkedSettings({
  owner,
  cron,
  timeZone,
  seller,
  locations,
  retentionDays,
}: SnapshotSettings): SnapshotSettings {
  return {
    owner,
    cron,
    timeZone,
    seller: seller === null ? null : input.id(seller, 'seller'),
    locations: locations === null ? null : checkedLocations(locations),
    retentionDays: retentionDays === null ? null : input.wholeNumber(retentionDays, 'retentionDays', 1, 36_500),
  };
}

export function calendarOf({ cron, timeZone }: SnapshotSettings): Calendar {
  return new Calendar(cron ?? DAILY, timeZone);
}

export function nextOf(calendar: Calendar, after: number): number | null {
  const next = calendar.next(after);
  return Number.isFinite(next) ? next : null;
}

export function isOccurrence(plan: Plan | undefined, at: number | null): boolean {
  return plan !== undefined && plan.cron !== null && at !== null && calendarOf(plan).next(at - 1) === at;
}

export async function scheduledOwners(plans: AsyncIterable<Plan>): Promise<Set<Plan['owner']>> {
  const owners = new Set<Plan['owner']>();
  for await (const { owner, cron } of plans) if (cron !== null) owners.add(owner);
  return owners;
}

/** Each owner's stored settings. */
export class Plans {
  readonly #state: TaskState;
  readonly #prefix: string;

  constructor({ tasks, name }: Context) {
    this.#state = tasks.state;
    this.#prefix = `${name}:settings:`;
  }

  /** Changes the fields that are given. */
  async set(change: SettingsChange): Promise<Plan> {
    const owner = checkedOwner(input.object(change, 'The settings').owner);
    const since = change.since === undefined ? undefined : input.since(change.since, 'since');
    const given = Object.fromEntries(Object.entries(change).filter(([, value]) => value !== undefined));
    const unknown = Object.keys(given).find(
      (field) => !Object.hasOwn(DEFAULTS, field) && !['owner', 'since', 'nextAt'].includes(field),
    );
    if (unknown) throw input.expected('A setting', `one of owner, since, ${Object.keys(DEFAULTS).join(', ')}`, unknown);
    const saved = await this.#state.update<Plan>(this.#key(owner), (current, now) => {
      const settings = checkedSettings({ ...DEFAULTS, ...current, ...given, owner });
      const calendar = calendarOf(settings);
      // A host that sets the same at each start must not skip the days that it was down.
      const same = current?.cron === settings.cron && current.timeZone === settings.timeZone;
      return { ...settings, nextAt: same ? current.nextAt : nextOf(calendar, current ? now : (since ?? now)) };
    });
    return saved as Plan;
  }

  async get({ owner }: { owner?: string | null } = {}): Promise<Plan | undefined> {
    return this.#state.get(this.#key(checkedOwner(owner)));
  }

  async *list(): AsyncGenerator<Plan> {
    for await (const { value } of this.#state.list<Plan>({ prefix: this.#prefix })) yield value;
  }

  /** The owner's snapshots stay. False if it had no settings. */
  async remove({ owner }: { owner?: string | null } = {}): Promise<boolean> {
    return this.#state.delete(this.#key(checkedOwner(owner)));
  }

  /** Moves the schedule on, unless it has been changed since it was read. */
  async advance(plan: Plan, nextAt: number | null): Promise<void> {
    await this.#state.update<Plan>(this.#key(plan.owner), (current) =>
      current?.nextAt === plan.nextAt ? { ...current, nextAt } : undefined,
    );
  }

  /** Gives each row that has no seller the one in its owner's settings, or else in those for all owners. */
  async sellerNamer(owner: string | null): Promise<(rows: readonly StockRow[]) => void> {
    const sellers = new Map<string | null, string | null>();
    const plans = owner === null ? this.list() : [await this.get({ owner }), await this.get()];
    for await (const plan of plans) if (plan) sellers.set(plan.owner, plan.seller);
    const usual = sellers.get(null) ?? null;
    return (rows: readonly StockRow[]): void => {
      for (const row of rows) row.seller ??= sellers.get(row.owner) ?? usual;
    };
  }

  #key(owner: string | null): string {
    return this.#prefix + (owner ?? '');
  }
}
