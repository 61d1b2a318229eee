/** Text stays text, and a number a number. */
export type Cell = string | number | boolean | null | undefined;

/** Rows of cells, the header first, in batches that are worth a write each. */
export type Batches = AsyncIterable<Cell[][]>;
