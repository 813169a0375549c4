/**
 * Validates the entries that other brokers send. An entry is stored and gossiped before its value is decoded, so a
 * malformed one would otherwise crash every broker at every start.
 */
import { DecodeError, schema } from '../../../runtime/index.ts';
import { idSetCodec } from '../../model/index.ts';
import { exchangeDefinition, queueDefinition } from '../definitions.ts';
import { bindingCodec } from './bindings.ts';
import { collectionCodec } from './collection.ts';
import { type Entry, Kind, keyOf, partsOf, Tier } from './entry.ts';
import type { Named } from './placed-names.ts';
import { strandingCodec } from './strandings.ts';

/** Far above any real count, and far below where adding one to it would no longer encode. */
const LARGEST_COUNT = 2 ** 48;

/** Whether the key has this many parts, all of them texts. */
function hasTexts(key: string, count: number): boolean {
  try {
    const parts = partsOf(key);
    return parts.length === count && key === keyOf(key[0] as Kind, ...parts.map(String));
  } catch {
    return false;
  }
}

function isPlaced({ key, live, value, placement }: Entry, codec: schema.Codec<Named>): boolean {
  if (!live) return hasTexts(key, 2);
  const { vhost, name } = schema.decode(codec, value);
  return key === keyOf(key[0] as Kind, vhost, name) && placement !== undefined;
}

/** Whether the key and value suit the entry's kind. A kind that a later version has added is passed on unread. */
function fitsKind(entry: Entry): boolean {
  const { key, live, value } = entry;
  switch (key[0]) {
    case Kind.exchange:
      return isPlaced(entry, exchangeDefinition);
    case Kind.queue:
    case Kind.outbox:
      return isPlaced(entry, queueDefinition);
    case Kind.binding:
      return !live || schema.decode(bindingCodec, value) !== undefined;
    case Kind.value:
      return hasTexts(key, 2);
    case Kind.deletionMarker:
    case Kind.settledMarker:
      return hasTexts(key, 1) && schema.decode(idSetCodec, value) !== undefined;
    case Kind.stranding:
      return hasTexts(key, 2) && (!live || schema.decode(strandingCodec, value) !== undefined);
    case Kind.member:
    case Kind.round:
      return hasTexts(key, 1);
    case Kind.collection:
      return schema.decode(collectionCodec, value).floor < LARGEST_COUNT;
    default:
      return true;
  }
}

/** Throws a `DecodeError` unless the catalog can read it. */
export function checkEntry(entry: Entry): void {
  const { generation, version, tier, placement } = entry;
  const highest = Math.max(generation, version, placement?.epoch ?? 0, placement?.revision ?? 0);
  if (highest >= LARGEST_COUNT || tier > Tier.durable || !fitsKind(entry))
    throw new DecodeError(`the catalog's entry ${JSON.stringify(entry.key.slice(0, 100))} is malformed`);
}
