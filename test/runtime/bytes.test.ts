import fc from 'fast-check';
import { expect, test } from 'vitest';
import { DecodeError, Reader, Writer } from '../../runtime/index.ts';

function naiveUint(value: number) {
  const bytes: number[] = [];
  let rest = BigInt(value);
  for (; rest >= 128n; rest >>= 7n) bytes.push(Number(rest & 127n) + 128);
  return Buffer.from([...bytes, Number(rest)]);
}

const prefixed = (bytes: Buffer) => Buffer.concat([naiveUint(bytes.length), bytes]);

const naive = {
  byte: (value) => Buffer.from([value]),
  uint: naiveUint,
  float: (value) => Buffer.from(Float64Array.of(value).buffer),
  bytes: prefixed,
  text: (value) => prefixed(Buffer.from(value)),
};

const nearPowerOfTwo = fc.tuple(fc.nat(52), fc.nat(1)).map(([bits, less]) => 2 ** bits - less);
const field = fc.oneof(
  fc.tuple(fc.constant('byte'), fc.nat(255)),
  fc.tuple(fc.constant('uint'), fc.oneof(fc.maxSafeNat(), nearPowerOfTwo)),
  fc.tuple(fc.constant('float'), fc.double({ noNaN: true })),
  fc.tuple(
    fc.constant('bytes'),
    fc.uint8Array({ maxLength: 600, size: 'max' }).map((array) => Buffer.from(array)),
  ),
  fc.tuple(fc.constant('text'), fc.string({ maxLength: 40, size: 'max' })),
  fc.tuple(fc.constant('text'), fc.string({ unit: 'binary', maxLength: 40, size: 'max' })),
);

test('a Writer gives the bytes of a naive one, never changes those taken, and a Reader reads them', () => {
  const property = fc.property(fc.array(fc.array(field), { maxLength: 5 }), (batches) => {
    const writer = new Writer();
    const taken = batches.map((fields) => {
      for (const [kind, value] of fields) writer[kind](value);
      return writer.take();
    });
    batches.forEach((fields, index) => {
      const expected = Buffer.concat(fields.map(([kind, value]) => naive[kind](value)));
      expect(taken[index].toString('hex')).toBe(expected.toString('hex'));
      const reader = new Reader(taken[index]);
      expect(fields.map(([kind]) => [kind, reader[kind]()])).toEqual(fields);
      expect(reader.remaining).toBe(0);
    });
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test('names that come again, and that share a place among the recent ones, read as they were written', () => {
  // 'Aa' and 'BB' have the same hash.
  const names = ['Aa', 'BB', 'Aa', 'Aa', '', 'é', 'Ã©', 'x'.repeat(255), 'x'.repeat(256), 'BB'];
  const writer = new Writer();
  for (const name of names) writer.text(name);
  const reader = new Reader(writer.take());
  expect(names.map(() => reader.name())).toEqual(names);
});

test('bytes that repeat share a view, and those that differ anywhere do not', () => {
  const texts = ['abc', 'abc', 'xbc', 'xbd', 'xb', '', '', 'abc'];
  const writer = new Writer();
  for (const text of texts) writer.text(text);
  const reader = new Reader(writer.take());
  const views = texts.map(() => reader.repeatedBytes());
  expect(views.map(String)).toEqual(texts);
  expect(views[1]).toBe(views[0]);
});

test('a Reader refuses a field that is cut short', () => {
  const property = fc.property(field, fc.nat(), ([kind, value], cut) => {
    const bytes = naive[kind](value);
    expect(() => new Reader(bytes.subarray(0, cut % bytes.length))[kind]()).toThrow(DecodeError);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test.each([-1, 0.5, 2 ** 53, Number.NaN, Infinity])('a Writer refuses %d as an unsigned integer', (value) => {
  expect(() => new Writer().uint(value)).toThrow(RangeError);
});

test.each([
  ['2^53', naiveUint(2 ** 53)],
  ['2^60', naiveUint(2 ** 60)],
  ['endless padding', Buffer.alloc(100, 0x80)],
])('a Reader refuses %s as an unsigned integer', (_, bytes) => {
  expect(() => new Reader(bytes).uint()).toThrow(DecodeError);
});
