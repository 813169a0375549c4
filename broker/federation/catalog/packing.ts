/**
 * The compact form of entries on a far link. A broker's id crosses once, and is a number from then on. Entries are
 * deflated with the earlier ones of their vhost as the dictionary. The size of compressed text tells how alike its
 * parts are, so two vhosts never share a dictionary, and entries that may hold a secret aren't compressed at all.
 */
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { DecodeError, schema } from '../../../runtime/index.ts';
import { type BrokerId, MAX_FRAME_BYTES } from '../../../topology/index.ts';
import { type Entry, Kind, NO_VALUE } from './entry.ts';
import { isReplyQueueKey } from './temporary.ts';

const { bool, bytes, list, optional, struct, text, uint } = schema;

/** Each direction of a lane keeps the dictionaries of this many vhosts, those last used. */
const DICTIONARIES = 8;
const DICTIONARY_BYTES = 16 * 1024;
/** Ids beyond this many are written out each time. */
const MOST_IDS = 4096;

/** `dictionary` is missing if the entries aren't compressed. With `isNew`, it starts empty. */
export const packedCodec = list(
  struct({ dictionary: optional(struct({ slot: uint, isNew: bool })), entries: bytes }),
);
export type Packed = schema.ValueOf<typeof packedCodec>;

/** The codec remembers ids, so each end of a lane needs one for each direction, and must use it in order. */
function entriesCodec(): schema.Codec<readonly Entry[]> {
  const known: BrokerId[] = [];
  const numbers = new Map<BrokerId, number>();
  const learn = (broker: BrokerId): BrokerId => {
    if (known.length < MOST_IDS) numbers.set(broker, known.push(broker));
    return broker;
  };
  const id: schema.Codec<BrokerId> = {
    write(out, broker) {
      const number = numbers.get(broker);
      out.uint(number ?? 0);
      if (number === undefined) out.text(learn(broker));
    },
    read(input) {
      const number = input.uint();
      const broker = number === 0 ? learn(input.text()) : known[number - 1];
      if (broker === undefined) throw new DecodeError(`broker number ${number} is unknown`);
      return broker;
    },
  };
  const placement = optional(struct({ epoch: uint, home: id, revision: uint, holders: list(id) }));
  return list(
    struct({
      key: text,
      value: bytes,
      generation: uint,
      live: bool,
      tier: uint,
      version: uint,
      writer: id,
      placement,
    }),
  );
}

/** The first part of a key, with its quotes. */
function firstPartOf(key: string): string | undefined {
  return /^.\[("(?:[^"\\]|\\.)*")/s.exec(key)?.[1];
}

/** Names the entries that this one may be compressed with. Undefined: none. */
function contextOf({ key }: Entry): string | undefined {
  switch (key[0]) {
    case Kind.queue:
      return isReplyQueueKey(key) ? undefined : firstPartOf(key);
    case Kind.exchange:
    case Kind.outbox:
    case Kind.binding:
      return firstPartOf(key);
    case Kind.deletionMarker:
    case Kind.settledMarker:
    case Kind.stranding:
      return firstPartOf(JSON.parse(firstPartOf(key) as string) as string);
    case Kind.member:
    case Kind.collection:
    case Kind.round:
      return 'brokers';
    default:
      return undefined;
  }
}

function extended(dictionary: Buffer, more: Buffer): Buffer {
  return Buffer.concat([dictionary, more.subarray(-DICTIONARY_BYTES)]).subarray(-DICTIONARY_BYTES);
}

export class Packer {
  private readonly codec = entriesCodec();
  /** By context, the one last used last. */
  private readonly dictionaries = new Map<string, { readonly slot: number; readonly dictionary: Buffer }>();

  /** Entries of one vhost keep their order. */
  pack(entries: readonly Entry[]): Packed {
    const groups = new Map<string | undefined, Entry[]>();
    for (const entry of entries) {
      const context = contextOf(entry);
      if (groups.get(context)?.push(entry) === undefined) groups.set(context, [entry]);
    }
    return Array.from(groups, ([context, group]) => {
      const encoded = schema.encode(this.codec, group);
      return context === undefined
        ? { dictionary: undefined, entries: encoded }
        : this.deflate(context, encoded);
    });
  }

  private deflate(context: string, encoded: Buffer): Packed[number] {
    const known = this.dictionaries.get(context);
    const { slot, dictionary } = known ?? { slot: this.freeSlot(), dictionary: NO_VALUE };
    this.dictionaries.delete(context);
    this.dictionaries.set(context, { slot, dictionary: extended(dictionary, encoded) });
    return {
      dictionary: { slot, isNew: known === undefined },
      entries: deflateRawSync(encoded, { dictionary }),
    };
  }

  private freeSlot(): number {
    const [oldest] = this.dictionaries;
    if (oldest === undefined || this.dictionaries.size < DICTIONARIES) return this.dictionaries.size;
    this.dictionaries.delete(oldest[0]);
    return oldest[1].slot;
  }
}

export class Unpacker {
  private readonly codec = entriesCodec();
  private readonly dictionaries: Buffer[] = [];

  *unpack(groups: Packed): Iterable<Entry> {
    for (const { dictionary, entries } of groups)
      yield* schema.decode(
        this.codec,
        dictionary === undefined ? entries : this.inflate(dictionary, entries),
      );
  }

  private inflate({ slot, isNew }: { slot: number; isNew: boolean }, deflated: Buffer): Buffer {
    const dictionary = isNew && slot < DICTIONARIES ? NO_VALUE : this.dictionaries[slot];
    if (dictionary === undefined) throw new DecodeError(`dictionary ${slot} is unknown`);
    const encoded = inflateRawSync(deflated, { dictionary, maxOutputLength: MAX_FRAME_BYTES });
    this.dictionaries[slot] = extended(dictionary, encoded);
    return encoded;
  }
}
