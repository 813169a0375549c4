import { expect, test } from 'vitest';
import { type Entry, Kind, keyOf, tombstone } from '../../../../broker/federation/catalog/entry.ts';
import { Packer, Unpacker } from '../../../../broker/federation/catalog/packing.ts';
import { Reconciliation } from '../../../../broker/federation/catalog/reconciliation.ts';
import { DecodeError, seededRandom } from '../../../../runtime/index.ts';

const SECRET = seededRandom(1).bytes(60).toString('hex');
const entryOf = (kind: Kind, first: string, name: string): Entry => ({
  ...tombstone(keyOf(kind, first, name), 1, 2),
  writer: 'b0',
});

function sizeAfter(earlier: Entry, entry: Entry): number {
  const packer = new Packer();
  packer.pack([earlier]);
  return packer.pack([entry])[0].entries.length;
}

test('the size of an entry depends on its own vhost alone, and that of a value on nothing', () => {
  const guess = entryOf(Kind.queue, 'a', SECRET);
  const alone = sizeAfter(entryOf(Kind.queue, 'b', 'other'), guess);
  expect(sizeAfter(entryOf(Kind.exchange, 'a', SECRET), guess)).toBeLessThan(alone / 2);
  expect(sizeAfter(entryOf(Kind.queue, 'b', SECRET), guess)).toBe(alone);
  const user = entryOf(Kind.value, 'users', SECRET);
  expect(sizeAfter(user, user)).toBeGreaterThan(SECRET.length);
});

test('entries of more vhosts than there are dictionaries arrive unchanged', () => {
  const [packer, unpacker, random] = [new Packer(), new Unpacker(), seededRandom(2)];
  for (let batch = 0; batch < 200; batch++) {
    const entries = [0, 1, 2].map((at) => entryOf(Kind.queue, `v"${random.below(20)}`, `q${batch}.${at}`));
    expect(new Set(unpacker.unpack(packer.pack(entries)))).toEqual(new Set(entries));
  }
});

test('an unknown dictionary and a malformed range are refused', () => {
  const group = { dictionary: { slot: 3, isNew: false }, entries: Buffer.alloc(4) };
  expect(() => [...new Unpacker().unpack([group])]).toThrow(DecodeError);
  for (const [node, bytes] of [
    [0, 32],
    [2, 32],
    [1, 31],
    [2 ** 40, 32],
  ]) {
    const range = { type: 'sums', node, words: Buffer.alloc(bytes) } as const;
    expect(() => new Reconciliation([], () => {}).answer([range], 10)).toThrow(DecodeError);
  }
});
