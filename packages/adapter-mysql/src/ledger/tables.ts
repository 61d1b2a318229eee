import { partitionOf } from '@kucun/core/adapter';
import type { Database } from '../database/database.ts';
import type { Migration } from '../database/schema.ts';

export interface Tables {
  readonly levels: string;
  readonly records: string;
  readonly journal: string;
  readonly recordsHistory: string;
  readonly journalHistory: string;
  readonly journalHead: string;
  readonly readers: string;
  readonly gates: string;
  readonly handovers: string;
  readonly stale: string;
  readonly tripwires: string;
}

/** A table of journal batches, and the expression for their text. */
export interface Shelf {
  readonly table: string;
  readonly postings: string;
}

/** Batches only ever move from the first to the second, so looking in this order misses none. */
export function shelvesOf({ journal, journalHistory }: Tables): [hot: Shelf, history: Shelf] {
  return [
    { table: journal, postings: 'postings' },
    { table: journalHistory, postings: 'UNCOMPRESS(postings)' },
  ];
}

export function tablesOf(database: Database): Tables {
  return {
    levels: database.table('levels'),
    records: database.table('records'),
    journal: database.table('journal'),
    recordsHistory: database.table('records_history'),
    journalHistory: database.table('journal_history'),
    journalHead: database.table('journal_head'),
    readers: database.table('readers'),
    gates: database.table('gates'),
    handovers: database.table('handovers'),
    stale: database.table('stale_keys'),
    tripwires: database.table('tripwires'),
  };
}

/**
 * Every write holds a shared lock on its location's gate, which notes the locations that another store decides for.
 * Locations share a fixed set of rows, so that the row to lock is always there and no gap is ever locked.
 */
const GATES = 64;

export function gateOf(location: string): number {
  return partitionOf(location, GATES);
}

// Keys are binary, so that no collation folds case or pads spaces. Quantities are thousandths.
// A level or record at version 0 is only a place that a host's transaction locked, and counts as absent.
export function ledgerMigrations(tables: Tables): Migration[] {
  return [
    [
      `CREATE TABLE IF NOT EXISTS ${tables.levels} (
  name VARBINARY(2400) NOT NULL PRIMARY KEY,
  version BIGINT NOT NULL DEFAULT 0,
  on_hand BIGINT NOT NULL DEFAULT 0,
  reserved BIGINT NOT NULL DEFAULT 0,
  incoming BIGINT NOT NULL DEFAULT 0,
  safety BIGINT NOT NULL DEFAULT 0,
  allowance BIGINT NOT NULL DEFAULT 0,
  updated_at BIGINT NOT NULL DEFAULT 0,
  last_batch BIGINT NOT NULL DEFAULT 0
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC`,
      `CREATE TABLE IF NOT EXISTS ${tables.records} (
  name VARBINARY(2700) NOT NULL PRIMARY KEY,
  version BIGINT NOT NULL DEFAULT 0,
  due_at BIGINT,
  body LONGBLOB,
  KEY due (due_at)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC`,
      `CREATE TABLE IF NOT EXISTS ${tables.journal} (
  batch BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  last_position BIGINT NOT NULL DEFAULT 0,
  entries INT NOT NULL,
  bytes INT NOT NULL,
  mark INT NOT NULL,
  written_at BIGINT NOT NULL,
  postings LONGBLOB NOT NULL,
  KEY placed (last_position)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC`,
      `CREATE TABLE IF NOT EXISTS ${tables.recordsHistory} (
  name VARBINARY(2700) NOT NULL,
  version BIGINT NOT NULL,
  body LONGBLOB NOT NULL,
  PRIMARY KEY (name, version)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC`,
      `CREATE TABLE IF NOT EXISTS ${tables.journalHistory} (
  batch BIGINT NOT NULL PRIMARY KEY,
  last_position BIGINT NOT NULL,
  entries INT NOT NULL,
  bytes INT NOT NULL,
  mark INT NOT NULL,
  written_at BIGINT NOT NULL,
  postings LONGBLOB NOT NULL,
  KEY placed (last_position)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC`,
      `CREATE TABLE IF NOT EXISTS ${tables.journalHead} (
  id TINYINT NOT NULL PRIMARY KEY,
  last_position BIGINT NOT NULL,
  identity VARBINARY(12) NOT NULL
) ENGINE=InnoDB`,
      `INSERT IGNORE INTO ${tables.journalHead} (id, last_position, identity) VALUES (1, 0, LEFT(SHA2(UUID(), 224), 12))`,
      `CREATE TABLE IF NOT EXISTS ${tables.readers} (
  name VARBINARY(1020) NOT NULL PRIMARY KEY,
  place BLOB NOT NULL
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC`,
      `CREATE TABLE IF NOT EXISTS ${tables.tripwires} (
  name BINARY(36) NOT NULL PRIMARY KEY
) ENGINE=InnoDB`,
      `CREATE TABLE IF NOT EXISTS ${tables.gates} (
  id SMALLINT NOT NULL PRIMARY KEY,
  handed MEDIUMBLOB
) ENGINE=InnoDB`,
      `INSERT IGNORE INTO ${tables.gates} (id) VALUES ${Array.from({ length: GATES }, (_, id) => `(${id})`).join()}`,
      `CREATE TABLE IF NOT EXISTS ${tables.handovers} (
  name VARBINARY(256) NOT NULL PRIMARY KEY,
  epoch BIGINT NOT NULL,
  state VARBINARY(8) NOT NULL,
  drained BIGINT NOT NULL,
  mark VARBINARY(32) NOT NULL
) ENGINE=InnoDB`,
      `CREATE TABLE IF NOT EXISTS ${tables.stale} (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  names LONGBLOB NOT NULL
) ENGINE=InnoDB`,
    ],
  ];
}
