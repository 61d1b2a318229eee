import type { FieldValues, WaitingOrders, WaitingQuery } from '@kucun/core';
import { checkedFieldValues, input } from '@kucun/core/adapter';
import { isNumber, requiredColumn, valuesSql } from '../archive/row-choice.ts';
import { existingColumns, sqlOf, tableName } from '../archive/table-shape.ts';
import { Database, type MysqlOptions } from '../database/database.ts';
import { bytesOf, quoted } from '../database/sql.ts';
import { ownSession } from '../ledger/session.ts';

export interface MysqlWaitingOrdersOptions extends Omit<MysqlOptions, 'tablePrefix'> {
  /** `orders`, or `shop.orders`. It needs an index that starts with the columns of `unconfirmed`. */
  table: string;
  shopColumn: string;
  /** When the order was placed: seconds or milliseconds since 1970, or a date. A `DATETIME` is read in the session's time zone. */
  timeColumn: string;
  /** Such as `{ status: ['new'] }`. */
  unconfirmed: FieldValues;
}

/** For `createReminders`, or as the fallback of an index: one `GROUP BY` over a table of orders. */
export function mysqlWaitingOrders(options: MysqlWaitingOrdersOptions): WaitingQuery {
  const database = new Database(input.object(options, 'The options'));
  const table = tableName(options.table, 'table');
  const unconfirmed = checkedFieldValues(options.unconfirmed, 'unconfirmed');
  let sql: string | undefined;

  async function write(): Promise<string> {
    const columns = await existingColumns(ownSession(database), table);
    const shop = quoted(requiredColumn(columns, options.shopColumn, table.given).name);
    const time = requiredColumn(columns, options.timeColumn, table.given);
    const ms = (pick: string): string =>
      isNumber(time) ? `${pick}(${quoted(time.name)})` : `UNIX_TIMESTAMP(${pick}(${quoted(time.name)}))*1000`;
    const tests = [`${shop} IS NOT NULL`, ...valuesSql(columns, unconfirmed, table.given)];
    // As bytes, because shops whose names differ only in case are two shops.
    const name = bytesOf(shop);
    return `SELECT ${name},COUNT(*),${ms('MIN')},${ms('MAX')} FROM ${sqlOf(table)} WHERE ${tests.join(' AND ')} GROUP BY 1`;
  }

  return async (): Promise<WaitingOrders[]> => {
    sql ??= await write();
    return (await database.rows(sql)).map(([shop, count, oldestAt, newestAt]) => ({
      shop: shop as string,
      count: Number(count),
      oldestAt: input.storedTime(Number(oldestAt)),
      newestAt: input.storedTime(Number(newestAt)),
    }));
  };
}
