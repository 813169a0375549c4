/**
 * Converts messages between AMQP 0-9-1 and 1.0, and reads and edits the headers of either. A message is stored as it
 * came, and is converted only for a consumer of the other protocol.
 */
export { decodeSegment, encodeSegment, queueAddress, queueOfAddress } from './address.ts';
export type { Death } from './deaths.ts';
export { deadProperties, deathsOf, withHeaders, withoutOwnDeaths, withProperties } from './edit.ts';
export { fitsShortText, tableOf, textField, uuidText, valueOf } from './fields.ts';
export { toAmqp10 } from './to-amqp10.ts';
export { annotationsOf, headersOf, TYPE_ANNOTATION, toAmqp091 } from './to-amqp091.ts';
