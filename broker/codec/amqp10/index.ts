/**
 * AMQP 1.0's type system and message sections. Values keep their wire types, and are read in bounded time and
 * memory. The 1.0 adapter, the conversion between the protocols and the load generator all use this codec.
 */
export { Code, codeOf, UNKNOWN_CODE } from './descriptors.ts';
export { ValueReader } from './reader.ts';
export { HeaderField, Property, Sections } from './sections.ts';
export type { Entry, Value } from './value.ts';
export * as values from './value.ts';
export { encodeValues } from './writer.ts';
