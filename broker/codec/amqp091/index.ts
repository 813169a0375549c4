/**
 * AMQP 0-9-1's data: field tables, which are also the broker's own form of arguments and headers, message
 * properties, and the big-endian values that both are made of.
 */
export type { Field, Table } from './field.ts';
export {
  changeProperties,
  decodeProperties,
  encodeProperties,
  type Properties,
  PropertyScan,
} from './properties.ts';
export { decodeTable, encodeTable, MAX_TABLE_DEPTH, readTable, writeTable } from './table.ts';
export { MAX_SHORT_TEXT_BYTES, WireReader, WireWriter } from './wire.ts';
