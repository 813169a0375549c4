/** Damaged frames and conversations in AMQP 1.0. */
import { ok } from 'node:assert';
import rhea from 'rhea';
import { AmqpError } from '../../../broker/protocols/amqp10/errors.ts';
import { FrameType, Amqp10FrameReader } from '../../../broker/protocols/amqp10/frame-reader.ts';
import { serveAmqp10 } from '../../../broker/protocols/amqp10/index.ts';
import { MAX_FRAME_BYTES } from '../../../broker/protocols/amqp10/limits.ts';
import { encodeValues, type Value, ValueReader, values } from '../../../broker/codec/amqp10/index.ts';
import { DecodeError, type Random } from '../../../runtime/index.ts';
import {
  AMQP_HEADER,
  bytesOf,
  frameOf,
  outcome,
  SASL_HEADER,
} from '../../broker/protocols/amqp10/raw-client.ts';
import { mutateBytes, pick } from '../mutate.ts';
import { attempt, type Round } from '../target.ts';
import { AMQP10_MESSAGES } from './messages.ts';
import { damage, type Protocol, visitsToBroker } from './visit.ts';

const { types } = rhea;
const WINDOWS = { incoming_window: 9, next_outgoing_id: 0, outgoing_window: 9 };
const FILTER = types.wrap_symbolic_map({ f: types.wrap_described('k < 0', 0x468c00000004) });
const source = (...fields: unknown[]) => types.wrap_described(fields, 0x28);

const LOGIN = bytesOf('sasl_init', { mechanism: 'PLAIN', initial_response: Buffer.from('\0guest\0guest') });
const OPENING = [
  bytesOf('open', { container_id: 'c', hostname: 'h', max_frame_size: 512, properties: { a: 1 } }),
  bytesOf('begin', WINDOWS),
];
const SENDERS = ['q', '/exchanges/amq.topic/k', null].map((address) =>
  bytesOf('attach', {
    name: 's',
    handle: 0,
    role: false,
    target: types.wrap_described([address], 0x29),
    initial_delivery_count: 0,
  }),
);
const RECEIVERS = [
  source('q'),
  source('q', null, null, null, null, null, null, FILTER),
  source(null, null, null, null, true),
].map((each) =>
  bytesOf('attach', { name: 'r', handle: 1, role: true, source: each, properties: { p: [1] } }),
);
const TRANSFERS = AMQP10_MESSAGES.map((message) =>
  bytesOf(
    'transfer',
    { handle: 0, delivery_id: 0, delivery_tag: Buffer.from('t'), message_format: 0 },
    message,
  ),
);
const FLOWS = [false, true].map((drain) => bytesOf('flow', { ...WINDOWS, handle: 1, link_credit: 2, drain }));
const MODIFIED = rhea.message
  .modified({ delivery_failed: true, message_annotations: { 'x-a': 1 } })
  .described();
const DISPOSITIONS = [outcome.accepted(), outcome.rejected(), MODIFIED].map((state) =>
  bytesOf('disposition', { role: true, first: 0, last: 1, settled: true, state }),
);
const ENDS = [
  bytesOf('detach', { handle: 1, error: { condition: 'x', info: { a: 1 } } }),
  bytesOf('end'),
  bytesOf('close'),
];
const STEPS = [SENDERS, RECEIVERS, TRANSFERS, FLOWS, DISPOSITIONS, ENDS];
const FRAMES = [LOGIN, ...OPENING, ...STEPS.flat()];

const partsOf = ({ type, value }: Value): Value[] =>
  type === 'described' ? partsOf(value) : type === 'list' ? (value as Value[]) : [];
const within = (value: Value): Value[] => partsOf(value).flatMap((part) => [part, ...within(part)]);
const VALUES = [
  ...FRAMES.flatMap((frame) => within(new ValueReader(frame, 8).value())),
  ...[0, 1, 1023, 2 ** 31, 2 ** 32 - 1].map(values.uint),
  ...['', '/queues/%', '/management', 'x'.repeat(300)].map(values.string),
];

/** Swaps a field for another value, mostly of its type, which gets further than a change of bytes. */
function swapField(frame: Buffer, random: Random) {
  const input = new ValueReader(frame, 8);
  const performative = input.value();
  const fields = pick(
    random,
    [performative, ...within(performative)].map(partsOf).filter(({ length }) => length > 0),
  );
  if (fields !== undefined) {
    const at = random.below(fields.length);
    const alike = VALUES.filter(({ type }) => type === fields[at].type);
    fields[at] = pick(random, fields[at].type === 'null' || random.below(4) === 0 ? VALUES : alike);
  }
  return Buffer.concat([encodeValues(performative), frame.subarray(input.offset)]);
}

function reframe(frame: Buffer, random: Random) {
  const swaps = FRAMES.includes(frame) && random.below(3) > 0;
  return frameOf(
    swaps ? swapField(frame, random) : mutateBytes(frame.subarray(8), random, pick(random, FRAMES)),
    frame[5],
  );
}

export const gate: Round = (random, tally) => {
  const sample = pick(random, FRAMES);
  const bytes =
    random.below(8) === 0
      ? mutateBytes(sample, random)
      : frameOf(mutateBytes(sample.subarray(8), random), sample[5]);
  const cut = random.below(2 * bytes.length);
  const reader = new Amqp10FrameReader();
  const read = () => {
    for (const piece of [bytes.subarray(0, cut), bytes.subarray(cut)].filter(({ length }) => length > 0)) {
      reader.push(piece);
      while (reader.frame(sample === LOGIN ? FrameType.sasl : FrameType.amqp, MAX_FRAME_BYTES));
    }
  };
  tally(attempt(read, AmqpError, DecodeError));
};

const amqp10: Protocol = {
  serve: serveAmqp10 as never,
  conversation(random) {
    const opening = [...(random.below(4) === 0 ? [SASL_HEADER, LOGIN] : []), AMQP_HEADER, ...OPENING];
    const frames = [...opening, ...STEPS.map((choices) => pick(random, choices))];
    return damage(frames, opening.length - 2, random, (frame) => reframe(frame, random));
  },
  judge(answer) {
    ok(!answer.includes('amqp:internal-error'), 'the broker reported an internal error');
    return /amqp:(decode-error|connection:framing-error)/.test(answer.toString('latin1'))
      ? 'refused'
      : 'taken';
  },
};

export const overBroker = visitsToBroker(amqp10);
