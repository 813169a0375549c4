import fc from 'fast-check';
import rhea from 'rhea';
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

test.each([
  ['long', -5, -5n],
  ['long', 2 ** 40, 2n ** 40n],
  ['ulong', 0, 0n],
  ['int', -3, -3],
  ['uint', 0, 0],
  ['short', -300, -300],
  ['float', 2, 2],
  ['double', 0.1, 0.1],
  ['symbol', 's', 's'],
  ['string', 'é'.repeat(200), 'é'.repeat(200)],
  ['timestamp', 1_700_000_000_000, 1_700_000_000_000n],
])("rhea's %s keeps its type, there and back", (type, written, value) => {
  const writer = new rhea.types.Writer();
  writer.write(rhea.types[`wrap_${type}`](written));
  const read = new ValueReader(writer.toBuffer()).value();
  expect(read).toEqual({ type, value });
  const back = new rhea.types.Reader(encodeValues(read)).read().value;
  expect(back.valueOf()).toEqual(written);
});

test('an array of described values keeps its descriptor', () => {
  const read = new ValueReader(Buffer.from('e00702005305500102', 'hex')).value();
  expect(read.value.map((item) => [item.descriptor.value, item.value.value])).toEqual([
    [5n, 1],
    [5n, 2],
  ]);
  expect(new ValueReader(encodeValues(read)).value()).toEqual(read);
});

test('too many values are refused', () => {
  const list = { type: 'list', value: Array.from({ length: 70_000 }, () => ({ type: 'null', value: null })) };
  expect(() => new ValueReader(encodeValues(list)).value()).toThrow('limit of 65536');
});
