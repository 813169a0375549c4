import rhea from 'rhea';
import { expect, test } from 'vitest';
import { encodeValues, ValueReader } from '../../../../broker/codec/amqp10/index.ts';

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
