/**
 * The federation key and those before it. A replaced key admits only the brokers that were members then, whose
 * identities the transport has proved: one that was away comes back, and a stranger who knows the key doesn't.
 */
import { createHmac } from 'node:crypto';
import { DecodeError, schema } from '../../runtime/index.ts';
import type { BrokerId } from '../mesh.ts';

export const KEY_BYTES = 32;
/** A broker that was away for this many rotations has to be invited again. */
export const MAX_KEYS = 32;

interface KeyEntry {
  readonly key: Buffer;
  readonly generation: number;
  /** The brokers that this key still admits once it has been replaced. */
  readonly holders: readonly BrokerId[];
  /** Set if the key was made to shut brokers out: all the brokers that may stay. */
  readonly kept: readonly BrokerId[] | undefined;
}

/** The key in force comes first. */
export type Keyring = readonly [KeyEntry, ...KeyEntry[]];

const { bytes, list, optional, struct, text, uint } = schema;
/** Brokers are indexes into `ids`, as most are named under every key. */
const stored = struct({
  ids: list(text),
  keys: list(struct({ key: bytes, generation: uint, holders: list(uint), kept: optional(list(uint)) })),
});

function union(...lists: (readonly BrokerId[])[]): BrokerId[] {
  return [...new Set(lists.flat())].sort();
}

function only(ids: readonly BrokerId[], kept: readonly BrokerId[] | undefined): readonly BrokerId[] {
  const staying = new Set(kept ?? ids);
  return ids.filter((id) => staying.has(id));
}

export function encodeKeyring(ring: Keyring): Buffer {
  const ids = union(...ring.flatMap(({ holders, kept = [] }) => [holders, kept]));
  const places = new Map(ids.map((id, index) => [id, index]));
  const place = (id: BrokerId): number => places.get(id) as number;
  const keys = ring.map((each) => ({
    ...each,
    holders: each.holders.map(place),
    kept: each.kept?.map(place),
  }));
  return schema.encode(stored, { ids, keys });
}

export function decodeKeyring(encoded: Buffer): Keyring {
  const { ids, keys } = schema.decode(stored, encoded);
  const named = (index: number): BrokerId => {
    if (index >= ids.length) throw new DecodeError('a keyring names a broker that it does not list');
    return ids[index] as BrokerId;
  };
  const [first, ...others] = keys.map(({ key, generation, holders, kept }) => {
    if (key.length !== KEY_BYTES) throw new DecodeError('a key has the wrong length');
    return { key: Buffer.from(key), generation, holders: holders.map(named), kept: kept?.map(named) };
  });
  if (first === undefined || keys.length > MAX_KEYS)
    throw new DecodeError(`a keyring has ${keys.length} keys`);
  return [first, ...others];
}

export function newKeyring(key: Buffer): Keyring {
  return [{ key, generation: 0, holders: [], kept: undefined }];
}

export function entryOf(ring: readonly KeyEntry[], key: Buffer): KeyEntry | undefined {
  return ring.find((each) => each.key.equals(key));
}

/** The keys that this peer may prove, newest first. */
export function keysFor(ring: Keyring, peer: BrokerId): Buffer[] {
  return ring.filter(({ holders }, index) => index === 0 || holders.includes(peer)).map(({ key }) => key);
}

/** Notes that these brokers have the key in force. */
export function withHolders([first, ...others]: Keyring, ids: readonly BrokerId[]): Keyring {
  return [{ ...first, holders: union(first.holders, ids) }, ...others];
}

/** With `shutsOut`, no earlier key admits anybody but `members` from now on. */
export function rotated(
  ring: Keyring,
  key: Buffer,
  members: readonly BrokerId[],
  shutsOut: boolean,
): Keyring {
  const kept = shutsOut ? union(members) : undefined;
  const earlier = withHolders(ring, members).map((each) => ({ ...each, holders: only(each.holders, kept) }));
  return [{ key, generation: ring[0].generation + 1, holders: [], kept }, ...earlier.slice(0, MAX_KEYS - 1)];
}

function newestFirst(a: KeyEntry, b: KeyEntry): number {
  return b.generation - a.generation || b.key.compare(a.key);
}

/** Merges entries of the same key. A broker that was given a key by hand knows neither its generation nor its `kept`. */
function combined(entries: readonly KeyEntry[]): KeyEntry[] {
  const all: KeyEntry[] = [];
  for (const entry of entries.toSorted(newestFirst)) {
    const known = entryOf(all, entry.key);
    if (known === undefined) all.push(entry);
    else
      all[all.indexOf(known)] = {
        ...known,
        holders: union(known.holders, entry.holders),
        kept: known.kept ?? entry.kept,
      };
  }
  return all.slice(0, MAX_KEYS);
}

/**
 * Merges two rings, with the same result at both ends of a link. A ring that lacks the key of a shut-out may be known
 * to whoever was shut out: its holders count only if they were kept, and its key must not stay in force.
 */
export function merged(a: Keyring, b: Keyring): Keyring {
  const all = combined([...a, ...b]);
  if (a[0].key.equals(b[0].key)) return headed(a[0].key, all);
  const missedBy = (ring: Keyring): KeyEntry[] =>
    all.filter(({ key, kept }) => kept !== undefined && entryOf(ring, key) === undefined);
  const vetted = (ring: Keyring): KeyEntry[] =>
    missedBy(ring).reduce(
      (entries, { kept }) => entries.map((each) => ({ ...each, holders: only(each.holders, kept) })),
      [...ring],
    );
  const entries = combined([...vetted(a), ...vetted(b)]);
  const [newer, older] = newestFirst(a[0], b[0]) < 0 ? [a, b] : [b, a];
  if (missedBy(newer).length === 0 && entryOf(older, newer[0].key) === undefined)
    return headed(newer[0].key, entries);
  // Neither key is safe to keep, so derive one that only brokers which know both can work out.
  const key = createHmac('sha256', newer[0].key).update('oigy merge\0').update(older[0].key).digest();
  const generation = (entries[0] as KeyEntry).generation + 1;
  return [{ key, generation, holders: [], kept: undefined }, ...entries.slice(0, MAX_KEYS - 1)];
}

function headed(key: Buffer, entries: readonly KeyEntry[]): Keyring {
  const first = entryOf(entries, key) ?? newKeyring(key)[0];
  return [first, ...entries.filter((each) => each !== first).slice(0, MAX_KEYS - 1)];
}
