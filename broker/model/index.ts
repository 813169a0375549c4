/** The values that all of the broker's parts pass around: messages, sets of their ids, and placements. */
export { IdSet, idSetCodec, type ReadonlyIdSet } from './id-set.ts';
export {
  asPersistent,
  MAX_BODY_BYTES,
  Message,
  MessageFormat,
  messageCodec,
  NO_MESSAGE,
  NO_TTL,
} from './message.ts';
export { counterCodec, growingCodec, idCountCodec, readCounter, readGrowing } from './numbers.ts';
export { comparePlacements, type Placement, placementCodec } from './placement.ts';
export { RangeSet, type ReadonlyRangeSet } from './range-set.ts';
