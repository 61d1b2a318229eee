import { stringify } from 'csv-stringify/sync';
import { escapeFormula } from './formulas.ts';
import type { Batches } from './rows.ts';

export async function* writeCsv(batches: Batches): AsyncGenerator<Uint8Array> {
  // Without the byte order mark, Excel reads the system's legacy encoding.
  let bom = true;
  for await (const rows of batches) {
    const cast = { string: escapeFormula, boolean: String };
    yield Buffer.from(stringify(rows, { bom, cast, record_delimiter: 'windows', quoted_match: /[;\t\r\n|]/ }));
    bom = false;
  }
}
