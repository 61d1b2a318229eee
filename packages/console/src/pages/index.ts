import type { Page } from '../visit.ts';
import { accounts, links } from './accounts.ts';
import { failures } from './failures.ts';
import { level } from './level.ts';
import { movements } from './movements.ts';
import { overview } from './overview.ts';
import { reconciliation, report } from './reconciliation.ts';
import { reminders } from './reminders.ts';
import { replicators } from './replicators.ts';
import { reservation, reservations } from './reservations.ts';
import { comparison, snapshot } from './snapshot.ts';
import { snapshotSettings } from './snapshot-settings.ts';
import { snapshots } from './snapshots.ts';
import { stock } from './stock.ts';
import { transfer, transfers } from './transfers.ts';

/** In the menu's order. */
export const PAGES: Record<string, Page> = {
  overview,
  stock,
  level,
  reservations,
  reservation,
  transfers,
  transfer,
  movements,
  failures,
  accounts,
  links,
  snapshots,
  snapshot,
  comparison,
  'snapshot-settings': snapshotSettings,
  reconciliation,
  report,
  replicators,
  reminders,
};
