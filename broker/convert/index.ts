/**
 * Messages between AMQP 0-9-1 and 1.0. A message is stored as it came and converted only for a consumer of
 * the other protocol. 1.0's values are read and written here, in bounded space and with their types kept.
 */
export { decodeSegment, encodeSegment, queueAddress, queueOfAddress } from './address.ts';
export type { Death } from './deaths.ts';
export { Code, codeOf, UNKNOWN_CODE } from './descriptors.ts';
export { deadProperties, deathsOf, withHeaders, withoutOwnDeaths, withProperties } from './edit.ts';
export { fitsShortText, tableOf, textField, uuidText, valueOf } from './fields.ts';
export { ValueReader } from './reader.ts';
export { HeaderField, Property, Sections } from './sections.ts';
export { toAmqp10 } from './to-amqp10.ts';
export { annotationsOf, headersOf, TYPE_ANNOTATION, toAmqp091 } from './to-amqp091.ts';
export type { Entry, Value } from './value.ts';
export * as values from './value.ts';
export { encodeValues } from './writer.ts';
