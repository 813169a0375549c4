import fc from 'fast-check';
import { expect, test } from 'vitest';
import { DecodeError, schema } from '../../runtime/index.ts';

const { bool, bytes, decode, encode, float, list, oneOf, optional, struct, text, uint, union } = schema;

const codec = union({
  empty: {},
  point: { x: float, isNear: bool, name: optional(text) },
  batch: { items: list(struct({ id: uint, colour: oneOf('red', 'blue') })), rest: bytes },
});

const values = fc.oneof(
  fc.constant({ type: 'empty' }),
  fc.record({
    type: fc.constant('point'),
    x: fc.double(),
    isNear: fc.boolean(),
    name: fc.option(fc.string({ unit: 'binary' }), { nil: undefined }),
  }),
  fc.record({
    type: fc.constant('batch'),
    items: fc.array(fc.record({ id: fc.maxSafeNat(), colour: fc.constantFrom('red', 'blue') })),
    rest: fc.uint8Array().map((array) => Buffer.from(array)),
  }),
);

test('a value comes back whatever follows it, and is refused when cut short', () => {
  const property = fc.property(values, fc.uint8Array(), fc.nat(), (value, more, cut) => {
    const encoded = encode(codec, value);
    expect(decode(codec, Buffer.concat([encoded, more]))).toEqual(value);
    expect(() => decode(codec, encoded.subarray(0, cut % encoded.length))).toThrow(DecodeError);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test('any bytes give a DecodeError or a value of the declared type', () => {
  const outcomes = new Set<string>();
  const property = fc.property(fc.array(fc.oneof(fc.nat(2), fc.nat(255)), { size: 'medium' }), (input) => {
    let value: unknown;
    try {
      value = decode(codec, Buffer.from(input));
    } catch (error) {
      if (!(error instanceof DecodeError)) throw error;
      outcomes.add('refused');
      return;
    }
    outcomes.add(value.type);
    expect(decode(codec, encode(codec, value))).toEqual(value);
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
  expect(outcomes).toEqual(new Set(['refused', 'empty', 'point', 'batch']));
});

test('the order of variants and fields is the format', () => {
  const value = { rest: Buffer.from([9]), items: [{ colour: 'blue', id: 300 }], type: 'batch' };
  expect(Array.from(encode(codec, value))).toEqual([2, 1, 0xac, 2, 1, 1, 9]);
});

test('a list that claims more items than it has bytes is refused before any is made', () => {
  expect(() => decode(list(struct({})), encode(uint, 2 ** 40))).toThrow(/longer than its frame/);
});
