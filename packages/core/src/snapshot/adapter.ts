export { checkedDate } from './dates.ts';
export { checkedHostFields, HOST_FIELDS, type HostField, hostRow } from './host-rows.ts';
export {
  type Group,
  type Manifest,
  NOTHING_SHOWN,
  type RowSelection,
  type RunName,
  runsOf,
  type Shown,
} from './port.ts';
export {
  type GroupField,
  NO_ROWS,
  QUANTITY_FIELDS,
  ROW_ORDER,
  roundQuantity,
  type Tally,
  thousandths,
} from './rows.ts';
export type { SourcePage, SourceRequest } from './source.ts';
