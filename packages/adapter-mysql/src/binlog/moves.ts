/**
 * Once a transaction has changed a row of the table with this name, in the same database as a replicated table, its
 * deletes from that table are moves to history. The table may have any columns.
 */
export const MOVES_TABLE = 'kucun_moves';
