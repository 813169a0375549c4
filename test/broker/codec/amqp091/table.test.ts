import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  changeProperties,
  decodeProperties,
  decodeTable,
  encodeProperties,
  encodeTable,
  type Field,
  MAX_TABLE_DEPTH,
  PropertyScan,
  type Table,
  WireReader,
  WireWriter,
} from '../../../../broker/codec/amqp091/index.ts';
import { DecodeError } from '../../../../runtime/index.ts';

const hex = (text: string) => Buffer.from(text.replaceAll(' ', ''), 'hex');
const scan = (bytes: Buffer) => new PropertyScan().read(new WireReader(bytes));

const FIELDS: [Field, string][] = [
  [{ type: 't', value: true }, '01'],
  [{ type: 'b', value: -2 }, 'fe'],
  [{ type: 'B', value: 254 }, 'fe'],
  [{ type: 's', value: -2 }, 'fffe'],
  [{ type: 'u', value: 65534 }, 'fffe'],
  [{ type: 'I', value: -2 }, 'fffffffe'],
  [{ type: 'i', value: 2 ** 32 - 2 }, 'fffffffe'],
  [{ type: 'l', value: -2n }, 'fffffffffffffffe'],
  [{ type: 'T', value: 2n ** 64n - 2n }, 'fffffffffffffffe'],
  [{ type: 'f', value: 1.5 }, '3fc00000'],
  [{ type: 'd', value: 1.5 }, '3ff8000000000000'],
  [{ type: 'D', value: { scale: 2, digits: 314 } }, '02 0000013a'],
  [{ type: 'S', value: hex('c328') }, '00000002 c328'],
  [{ type: 'x', value: hex('00') }, '00000001 00'],
  [{ type: 'A', value: [{ type: 'V', value: null }] }, '00000001 56'],
  [{ type: 'F', value: new Map([['a', { type: 't', value: false }]]) }, '00000004 0161 7400'],
  [{ type: 'V', value: null }, ''],
];

test.each(FIELDS)('the field %o has its wire form', (field, value) => {
  const bytes = Buffer.concat([Buffer.from(`\x01k${field.type}`), hex(value)]);
  expect(encodeTable(new Map([['k', field]]))).toEqual(bytes);
  expect(decodeTable(bytes)).toEqual(new Map([['k', field]]));
});

test("the specification's 'L' is read as a long", () => {
  expect(decodeTable(hex('016b 4c 0000000000000005')).get('k')).toEqual({ type: 'l', value: 5n });
});

test('nesting has a limit, which arrays count towards', () => {
  const nested = (depth: number): Field => ({ type: 'A', value: depth === 1 ? [] : [nested(depth - 1)] });
  const properties = (depth: number) => encodeProperties({ headers: new Map([['k', nested(depth)]]) });
  for (const read of [decodeProperties, scan]) {
    expect(() => read(properties(MAX_TABLE_DEPTH - 1))).not.toThrow();
    expect(() => read(properties(MAX_TABLE_DEPTH))).toThrow(/limit of 32/);
  }
});

const headers: Table = new Map(FIELDS.map(([field]) => [field.type, field]));
const ALL = {
  contentType: 'a',
  contentEncoding: 'b',
  headers,
  deliveryMode: 2,
  priority: 9,
  correlationId: 'é',
  replyTo: 'c',
  expiration: '5',
  messageId: 'd',
  timestamp: 7n,
  type: 'e',
  userId: 'f',
  appId: 'g',
  clusterId: '',
};

test('any choice of properties is decoded and scanned as it was encoded', () => {
  const scanned = new PropertyScan();
  const check = fc.property(fc.subarray(Object.entries(ALL)), (entries) => {
    const properties = Object.fromEntries(entries);
    const bytes = encodeProperties(properties);
    expect(decodeProperties(bytes)).toEqual(properties);
    scanned.read(new WireReader(bytes));
    const { deliveryMode, priority = 0, expiration, userId } = properties;
    expect({ ...(scanned as object) }).toEqual({
      persistent: deliveryMode === 2,
      priority,
      expiration,
      userId,
    });
  });
  fc.assert(check, { seed: 1 });
});

test('the scan refuses exactly the bytes that decoding refuses', () => {
  const accepts = (read: (bytes: Buffer) => unknown, bytes: Buffer) => {
    try {
      read(bytes);
      return true;
    } catch (error) {
      if (error instanceof DecodeError) return false;
      throw error;
    }
  };
  const good = encodeProperties(ALL);
  const changes = fc.array(fc.tuple(fc.nat(good.length - 1), fc.nat(255)), { minLength: 1, maxLength: 3 });
  const check = fc.property(changes, (pairs) => {
    const bytes = Buffer.from(good);
    for (const [at, value] of pairs) bytes[at] = value;
    return accepts(scan, bytes) === accepts(decodeProperties, bytes);
  });
  expect(fc.check(check, { seed: 1, numRuns: 5000 }).counterexample).toBeNull();
});

test('a change leaves the bytes of the other properties alone', () => {
  const binaryIdAndExpiration = hex('0500 02fffe 0135');
  const changed = changeProperties(binaryIdAndExpiration, { expiration: undefined, priority: 1 });
  expect(changed).toEqual(hex('0c00 01 02fffe'));
});

test('a long short text is cut between characters', () => {
  const bytes = new WireWriter().shortText('é'.repeat(200)).finish();
  expect(new WireReader(bytes).shortText()).toBe('é'.repeat(127));
});
