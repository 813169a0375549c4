import fc from 'fast-check';
import { expect, test } from 'vitest';
import { encodeValues, ValueReader } from '../../../../broker/codec/amqp10/index.ts';
import { DecodeError } from '../../../../runtime/index.ts';

const SEEDED = { seed: 1, numRuns: 500 };
const bytes = (minLength, maxLength = minLength) =>
  fc.uint8Array({ minLength, maxLength, size: 'max' }).map((array) => Buffer.from(array));
const integer = (bits, signed) =>
  signed ? fc.bigInt(-(2n ** (bits - 1n)), 2n ** (bits - 1n) - 1n) : fc.bigInt(0n, 2n ** bits - 1n);

const SCALARS = Object.entries({
  null: fc.constant(null),
  boolean: fc.boolean(),
  ubyte: integer(8n, false).map(Number),
  ushort: integer(16n, false).map(Number),
  uint: integer(32n, false).map(Number),
  ulong: integer(64n, false),
  byte: integer(8n, true).map(Number),
  short: integer(16n, true).map(Number),
  int: integer(32n, true).map(Number),
  long: integer(64n, true),
  timestamp: integer(64n, true),
  float: fc.float(),
  double: fc.double(),
  char: fc.nat(0x10_ffff),
  decimal32: bytes(4),
  decimal64: bytes(8),
  decimal128: bytes(16),
  uuid: bytes(16),
  binary: bytes(0, 300),
  string: fc.string({ unit: 'binary', maxLength: 100, size: 'max' }),
  symbol: fc.string(),
}).map(([type, values]) => [type, values.map((value) => ({ type, value }))]);

const { value: anyValue } = fc.letrec((tie) => {
  const few = (items) => fc.array(items, { maxLength: 4 });
  const list = few(tie('value')).map((value) => ({ type: 'list', value }));
  const arrays = [...SCALARS, ['list', list]].map(([of, items]) =>
    few(items).map((value) => ({ type: 'array', of, value })),
  );
  const map = few(fc.tuple(tie('value'), tie('value'))).map((value) => ({ type: 'map', value }));
  const described = fc
    .tuple(tie('value'), tie('value'))
    .map(([descriptor, value]) => ({ type: 'described', descriptor, value }));
  const scalar = fc.oneof(...SCALARS.map(([, values]) => values));
  return { value: fc.oneof({ maxDepth: 3 }, scalar, list, map, described, fc.oneof(...arrays)) };
});

test('every value is read as it was written, and skipped to the same end', () => {
  const property = fc.property(anyValue, (value) => {
    const encoded = encodeValues(value);
    expect(new ValueReader(encoded).value()).toEqual(value);
    const skipping = new ValueReader(encoded);
    expect([skipping.skipValue(), skipping.remaining]).toEqual([value.type, 0]);
  });
  fc.assert(property, SEEDED);
});

test('damaged bytes give a value or a DecodeError', () => {
  const property = fc.property(anyValue, fc.nat(), fc.nat(255), (value, at, byte) => {
    const encoded = encodeValues(value);
    encoded[at % encoded.length] = byte;
    try {
      return encodeValues(new ValueReader(encoded).value()).length > 0;
    } catch (error) {
      return error instanceof DecodeError;
    }
  });
  expect(fc.check(property, { ...SEEDED, numRuns: 3000 }).counterexample).toBeNull();
});
