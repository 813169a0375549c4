/** A message of either protocol. Once its adapter has taken it, nothing that the broker does with it may fail. */
import rhea from 'rhea';
import { encodeValues, Sections, ValueReader } from '../../../broker/codec/amqp10/index.ts';
import {
  annotationsOf,
  deadProperties,
  deathsOf,
  headersOf,
  toAmqp10,
  toAmqp091,
  withHeaders,
  withoutOwnDeaths,
  withProperties,
} from '../../../broker/codec/convert/index.ts';
import { Message, MessageFormat, NO_TTL } from '../../../broker/model/index.ts';
import { matcherOf } from '../../../broker/query/selector/index.ts';
import { decodeProperties, encodeProperties, type Table } from '../../../broker/codec/amqp091/index.ts';
import { DecodeError } from '../../../runtime/index.ts';
import { mutateBytes, pick } from '../mutate.ts';
import { attempt, type Round } from '../target.ts';

const text = (value: string) => ({ type: 'S', value: Buffer.from(value) }) as const;

export const HEADERS: Table = new Map([
  ['list', { type: 'A', value: [text('text'), { type: 'l', value: 5n }, { type: 'd', value: 0.5 }] }],
  ['table', { type: 'F', value: new Map([['flag', { type: 't', value: true }]]) }],
  ['CC', { type: 'A', value: [text('q')] }],
  ['x-n', { type: 'I', value: 7 }],
]);

const { types } = rhea;
export const AMQP10_MESSAGES = [
  { body: 'text', durable: true, priority: 4, ttl: 9, message_annotations: { 'x-cc': ['q'], 'x-a': 1.5 } },
  { body: rhea.message.data_section(Buffer.from('data')), message_id: 7, correlation_id: Buffer.alloc(16) },
  {
    body: { a: [types.wrap_described(types.wrap_symbol('s'), 9)] },
    reply_to: '/queues/q',
    creation_time: new Date(5),
  },
  {
    body: types.wrap_array([1, 2], 0x71),
    subject: 'q',
    application_properties: { k: types.wrap_long(-1), s: 'x', t: true },
  },
].map((message) => Buffer.from(rhea.message.encode(message)));

const messageOf = (format: number, properties: Buffer, body: Buffer) =>
  new Message(format as never, 'x', 'k', true, 0, NO_TTL, properties, body);

function split(bytes: Buffer) {
  const { bareStart } = new Sections(bytes);
  return messageOf(MessageFormat.amqp10, bytes.subarray(0, bareStart), bytes.subarray(bareStart));
}

function of091(properties: Buffer) {
  decodeProperties(properties);
  return messageOf(MessageFormat.amqp091, properties, Buffer.from('body'));
}

const DEATH = {
  queue: 'q',
  reason: 'expired',
  count: 1,
  firstMs: 1000,
  lastMs: 1000,
  exchange: '',
  ttlMs: 5,
};
const dead = (message: Message) =>
  withProperties(
    message,
    deadProperties(message, [{ ...DEATH, routingKeys: ['k'] }, ...deathsOf(message)], new Map()),
  );

const PROPERTIES = [
  { headers: HEADERS, contentType: 'a/b', priority: 3 },
  {
    messageId: 'urn:uuid:00000000-0000-0000-0000-000000000001',
    replyTo: 'r',
    type: 'amqp-1.0',
    expiration: '1',
  },
].map((each) => encodeProperties(each));
const DEAD_10 = dead(split(AMQP10_MESSAGES[0]));
const KINDS = [
  { read: of091, samples: [...PROPERTIES, dead(of091(PROPERTIES[0])).properties] },
  { read: split, samples: [...AMQP10_MESSAGES, Buffer.concat([DEAD_10.properties, DEAD_10.body])] },
];
const selects = matcherOf("k < 0 OR s LIKE 'x%' OR JMSCorrelationID = 'c' OR JMSTimestamp > 1");

function use(message: Message) {
  if (message.format === MessageFormat.amqp10) {
    decodeProperties(toAmqp091(message).properties);
    annotationsOf(message);
    const value = () => new Sections(message.body).bodyValue();
    if (attempt(value, DecodeError) === 'taken' && value()) new ValueReader(encodeValues(value())).value();
  } else new Sections(Buffer.concat(toAmqp10(message).bare));
  selects(message);
  headersOf(withHeaders(dead(withoutOwnDeaths(message)), new Map([['x-b', text('c')]])));
}

export const messages: Round = (random, tally) => {
  const { read, samples } = pick(random, KINDS);
  const bytes = mutateBytes(pick(random, samples), random, pick(random, samples));
  let message: Message | undefined;
  const outcome = attempt(() => (message = read(bytes)), DecodeError);
  if (message !== undefined) use(message);
  tally(outcome);
};
