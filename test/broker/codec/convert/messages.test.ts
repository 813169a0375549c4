import rhea from 'rhea';
import { expect, test } from 'vitest';
import { Sections } from '../../../../broker/codec/amqp10/index.ts';
import { headersOf, toAmqp091, toAmqp10 } from '../../../../broker/codec/convert/index.ts';
import { Message, MessageFormat, NO_TTL } from '../../../../broker/model/index.ts';
import { decodeProperties, encodeProperties } from '../../../../broker/codec/amqp091/index.ts';

const { types } = rhea;
const UUID = 'urn:uuid:00112233-4455-6677-8899-aabbccddeeff';
const UUID_BYTES = Buffer.from('00112233445566778899aabbccddeeff', 'hex');
const text = (value) => ({ type: 'S', value: Buffer.from(value) });

function amqp10(fields) {
  const bytes = rhea.message.encode(fields);
  const { bareStart } = new Sections(bytes);
  return new Message(
    MessageFormat.amqp10,
    'x',
    'k',
    true,
    0,
    NO_TTL,
    bytes.subarray(0, bareStart),
    bytes.subarray(bareStart),
  );
}

function amqp091(properties, body = Buffer.from('body')) {
  return new Message(MessageFormat.amqp091, 'x', 'k', false, 0, NO_TTL, encodeProperties(properties), body);
}

const propertiesOf = (fields) => decodeProperties(toAmqp091(amqp10(fields)).properties);
const bareOf = (message) => new Sections(Buffer.concat(toAmqp10(message).bare));

test('a message already in the protocol is not touched', () => {
  const old = amqp091({});
  expect(toAmqp091(old)).toBe(old);
  const modern = amqp10({ body: 'b' });
  expect(toAmqp10(modern).bare[0]).toBe(modern.body);
});

test.each([
  ['a string', 'id', 'id', undefined],
  ['a number', 42, '42', undefined],
  ['a uuid', UUID_BYTES, UUID, undefined],
  ['bytes', types.wrap_binary(Buffer.of(255)), undefined, { type: 'x', value: Buffer.of(255) }],
  ['a long string', 'i'.repeat(256), undefined, text('i'.repeat(256))],
])('an id that is %s reaches 0-9-1', (_, id, property, header) => {
  const { messageId, correlationId, headers } = propertiesOf({
    message_id: id,
    correlation_id: id,
    body: 'b',
  });
  expect([messageId, correlationId]).toEqual([property, property]);
  expect([headers?.get('x-message-id'), headers?.get('x-correlation-id')]).toEqual([header, header]);
});

test('data sections are joined, and another body stays encoded, there and back', () => {
  const joined = toAmqp091(
    amqp10({ body: rhea.message.data_sections([Buffer.from('a'), Buffer.from('b')]) }),
  );
  expect([joined.body.toString(), decodeProperties(joined.properties).type]).toEqual(['ab', undefined]);
  const encoded = toAmqp091(amqp10({ subject: 's', body: { a: [1] } }));
  expect(decodeProperties(encoded.properties).type).toBe('amqp-1.0');
  expect(rhea.message.decode(bareOf(encoded).bytes).body).toEqual({ a: [1] });
});

test('a body that only claims to be encoded goes as data', () => {
  expect(
    bareOf(amqp091({ type: 'amqp-1.0' }))
      .data()
      .toString(),
  ).toBe('body');
});

test('headers are the application properties and the x- annotations, with their types', () => {
  const application_properties = {
    l: types.wrap_long(1),
    f: types.wrap_float(2),
    t: new Date(5000),
    ['n'.repeat(256)]: 1,
  };
  const message_annotations = { 'x-a': types.wrap_symbol('s'), 'x-cc': ['k'], other: 1 };
  expect(
    Object.fromEntries(headersOf(amqp10({ application_properties, message_annotations, body: 'b' }))),
  ).toEqual({
    l: { type: 'l', value: 1n },
    f: { type: 'f', value: 2 },
    t: { type: 'T', value: 5n },
    'x-a': text('s'),
    CC: { type: 'A', value: [text('k')] },
  });
});

test('every 0-9-1 property and scalar header that 1.0 has a place for comes back the same', () => {
  const numbers = 'bBsuIifd'.split('').map((type) => [type, { type, value: 5 }]);
  const others = { t: true, l: -1n, T: 9n, V: null, S: Buffer.from('é') };
  const headers = new Map([
    ...numbers,
    ...Object.entries(others).map(([type, value]) => [type, { type, value }]),
  ]);
  headers.set('raw', { type: 'S', value: Buffer.of(255) });
  const ids = { messageId: UUID, correlationId: 'c', userId: 'u', appId: 'app', replyTo: "a/b (c)'" };
  const properties = { ...ids, contentType: 't', contentEncoding: 'e', timestamp: 7n, headers };
  const bare = bareOf(amqp091(properties));
  expect(bare.properties[0]).toEqual({ type: 'uuid', value: UUID_BYTES });
  expect(bare.properties[4].value).toBe('/queues/a%2Fb%20%28c%29%27');
  const back = toAmqp091(
    new Message(MessageFormat.amqp10, '', '', false, 0, NO_TTL, Buffer.alloc(0), bare.bytes),
  );
  expect(decodeProperties(back.properties)).toEqual(properties);
  expect(back.body.toString()).toBe('body');
});

test('the type, CC and x- headers become annotations', () => {
  const headers = new Map([
    ['CC', { type: 'A', value: [] }],
    ['x-raw', { type: 'S', value: Buffer.of(255) }],
  ]);
  const { annotations } = toAmqp10(amqp091({ type: 'order', headers }));
  expect(annotations.map(([key, value]) => [key.value, value.type])).toEqual([
    ['x-cc', 'list'],
    ['x-raw', 'binary'],
    ['x-basic-type', 'string'],
  ]);
});
