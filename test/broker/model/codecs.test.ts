import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import {
  comparePlacements,
  IdSet,
  idSetCodec,
  Message,
  messageCodec,
  NO_TTL,
  placementCodec,
} from '../../../broker/model/index.ts';
import { DecodeError, schema } from '../../../runtime/index.ts';

const SEEDED = { seed: 1, numRuns: 300 };
const text = fc.string({ unit: 'binary', maxLength: 40 });
const bytes = fc.uint8Array({ maxLength: 200 }).map((array) => Buffer.from(array));
const name = fc.constantFrom('a', 'b', 'ab');

const message = fc
  .tuple(
    fc.constantFrom(0, 1),
    text,
    text,
    fc.boolean(),
    fc.nat(255),
    fc.oneof(fc.constant(NO_TTL), fc.maxSafeNat()),
    bytes,
    bytes,
  )
  .map((fields) => new Message(...fields));
const placement = fc.record(
  { epoch: fc.nat(1), home: name, revision: fc.nat(1), holders: fc.array(name, { maxLength: 2 }) },
  { noNullPrototype: true },
);
const idSet = fc.array(fc.tuple(fc.nat(3), fc.nat(2 ** 30), fc.nat(2 ** 20))).map((ranges) => {
  const ids = new IdSet();
  for (const [source, start, length] of ranges)
    ids.add(source * 2 ** 51, start * 2 ** 20, start * 2 ** 20 + length);
  return ids;
});

/** Equal sets of ids may be laid out differently. */
function plain(value: unknown) {
  if (!(value instanceof IdSet)) return value;
  const ranges: number[][] = [];
  value.forEachRange((...range) => ranges.push(range));
  return ranges;
}

describe.each([
  ['message', messageCodec, message],
  ['placement', placementCodec, placement],
  ['set of ids', idSetCodec, idSet],
])('a %s', (_, codec, values) => {
  test('comes back as it was, and is refused when cut short', () => {
    const property = fc.property(values, fc.nat(), (value, cut) => {
      const encoded = schema.encode(codec, value);
      expect(plain(schema.decode(codec, encoded))).toEqual(plain(value));
      expect(() => schema.decode(codec, encoded.subarray(0, cut % encoded.length))).toThrow(DecodeError);
    });
    fc.assert(property, SEEDED);
  });

  test('with a byte changed, is refused or is a value that can be written again', () => {
    const property = fc.property(values, fc.nat(), fc.nat(255), (value, at, byte) => {
      const encoded = schema.encode(codec, value);
      encoded[at % encoded.length] = byte;
      let decoded: unknown;
      try {
        decoded = schema.decode(codec, encoded);
      } catch (error) {
        if (error instanceof DecodeError) return;
        throw error;
      }
      expect(plain(schema.decode(codec, schema.encode(codec, decoded)))).toEqual(plain(decoded));
    });
    fc.assert(property, SEEDED);
  });
});

test('placements are in a total order, led by epoch and home', () => {
  const property = fc.property(placement, placement, placement, (a, b, c) => {
    const order = Math.sign(comparePlacements(a, b));
    expect(order + Math.sign(comparePlacements(b, a))).toBe(0);
    expect(order === 0).toBe(JSON.stringify(a) === JSON.stringify(b));
    expect(order < 0 && comparePlacements(b, c) < 0 && comparePlacements(a, c) >= 0).toBe(false);
    const leadsLower = a.epoch < b.epoch || (a.epoch === b.epoch && a.home < b.home);
    expect(leadsLower && order >= 0).toBe(false);
  });
  fc.assert(property, { ...SEEDED, numRuns: 2000 });
});
