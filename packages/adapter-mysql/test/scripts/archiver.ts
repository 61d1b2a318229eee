import { mysqlTableArchive } from '@kucun/adapter-mysql';
import { createPool } from 'mysql2/promise';

const { url, ...options } = JSON.parse(process.argv[2] as string);
let batches = 0;
for await (const _ of mysqlTableArchive({ pool: createPool(url), ...options }).batches()) {
  if (++batches === 3) process.send?.('moving');
}
