/** Damaged conversations in AMQP 0-9-1. */
import { equal, ok } from 'node:assert';
import { Scheduler } from '../../../bench/sim/scheduler.ts';
import { serveAmqp091 } from '../../../broker/protocols/amqp091/index.ts';
import { encode, Method } from '../../../broker/protocols/amqp091/methods.ts';
import { Message, MessageFormat, NO_TTL } from '../../../broker/model/index.ts';
import { decodeProperties, type Table } from '../../../broker/codec/amqp091/index.ts';
import * as say from '../../broker/protocols/amqp091/raw-client.ts';
import { mutateBytes, pick } from '../mutate.ts';
import type { Round } from '../target.ts';
import { HEADERS } from './messages.ts';
import { damage, type Protocol, visit, visitsToBroker } from './visit.ts';

const { ack, bare, flagged, method, naming, publish, withTable } = say;

function framesIn(bytes: Buffer) {
  const frames: Buffer[] = [];
  for (let at = 0; at < bytes.length; at += frames.at(-1)!.length)
    frames.push(bytes.subarray(at, at + 8 + bytes.readUInt32BE(at + 3)));
  return frames;
}

const table = (fields: object): Table =>
  new Map(
    Object.entries(fields).map(([name, value]) => [
      name,
      typeof value === 'number' ? { type: 'I', value } : { type: 'S', value: Buffer.from(value) },
    ]),
  );
const DYING = table({
  'x-message-ttl': 5,
  'x-max-length': 2,
  'x-max-priority': 3,
  'x-dead-letter-exchange': 'x',
});

const OPENING = framesIn(
  Buffer.concat([say.handshake().subarray(8), say.openChannel(1), say.openChannel(2)]),
);
const OPERATIONS = [1, 2]
  .flatMap((channel) => [
    publish(channel, 'q', 'body', {
      properties: { headers: HEADERS, expiration: '10', userId: 'guest' },
      step: 3,
    }),
    publish(channel, 'd', 'body', { properties: { deliveryMode: 2, priority: 2 } }),
    publish(channel, 'a.b', '', { exchange: 'x', flags: 1 }),
    say.declare(channel, 'q'),
    method(channel, withTable(naming(Method.queueDeclare, 'd').u8(2), DYING)),
    method(channel, withTable(naming(Method.exchangeDeclare, 'x', 'topic').u8(0))),
    method(channel, withTable(naming(Method.queueBind, 'q', 'x', '*.#').u8(0), HEADERS)),
    method(channel, withTable(naming(Method.basicConsume, 'd', 't').u8(0), table({ 'x-priority': 1 }))),
    say.consume(channel, 'q', ''),
    Buffer.concat([say.get(channel, 'q', 0), method(channel, encode(Method.basicNack).u64(1).u8(1))]),
    say.get(channel, 'd', 0),
    ack(channel, 0, 1),
    method(channel, naming(Method.queueDelete, 'd').u8(0)),
    method(channel, encode(Method.basicQos).u32(0).u16(2).u8(1)),
    flagged(channel, Method.basicRecover, 1),
    flagged(channel, Method.confirmSelect),
    Buffer.concat([bare(channel, Method.txSelect), ack(channel, 0, 1), bare(channel, Method.txCommit)]),
    say.close(channel),
    say.HEARTBEAT,
  ])
  .map(framesIn);

const amqp091: Protocol = {
  serve: serveAmqp091 as never,
  conversation(random) {
    const frames = [...OPENING, ...Array.from({ length: 4 }, () => pick(random, OPERATIONS)).flat()];
    return damage(frames, OPENING.length, random, (frame) =>
      say.frame(frame[0], frame[2], mutateBytes(frame.subarray(7, -1), random, pick(random, frames))),
    );
  },
  judge(answer) {
    const frames = framesIn(answer);
    ok(
      frames.every((frame) => frame.at(-1) === 0xce),
      'the broker sent a malformed frame',
    );
    for (const frame of frames) if (frame[0] === 2) decodeProperties(frame.subarray(19, -1));
    const close = frames.find((frame) => frame[0] === 1 && frame.readUInt32BE(7) === Method.connectionClose);
    ok(close?.readUInt16BE(11) !== 541, 'the broker reported an internal error');
    return close === undefined ? 'taken' : 'refused';
  },
};

export const overBroker = visitsToBroker(amqp091);

const MESSAGE = new Message(
  MessageFormat.amqp091,
  '',
  'q',
  false,
  0,
  NO_TTL,
  Buffer.alloc(2),
  Buffer.alloc(1),
);
const done = async () => {};
const info = async () => ({ name: 'q', messages: 0, consumers: 0 });

/** The adapter alone, which is quick. It must give back all that it took, and pass on no malformed properties. */
export const overStub: Round = async (random, tally) => {
  let held = 0;
  const giveBack = () => held--;
  const user = { name: 'guest', administrator: true };
  const client = {
    user,
    vhost: '/',
    declareExchange: done,
    checkExchange: done,
    deleteExchange: done,
    bind: done,
    unbind: done,
    declareQueue: info,
    checkQueue: info,
    purgeQueue: async () => 0,
    deleteQueue: async () => 0,
    route: () => [],
    publish: ({ properties }) => decodeProperties(properties) && 'unroutable',
    async get() {
      held++;
      const settling = { ack: giveBack, reject: giveBack, requeue: giveBack };
      return { delivery: { message: MESSAGE, redelivered: false, returns: 0, ...settling }, ready: 0 };
    },
    async consume() {
      held++;
      return { wake() {}, drain: done, cancel: async () => giveBack() };
    },
    abandon() {},
    close: giveBack,
  };
  const core = { login: async () => user, connect: () => ++held && client };
  const clock = new Scheduler();
  const outcome = await visit(amqp091, core as never, clock, random);
  await clock.run(0);
  equal(held, 0, 'a delivery, a consumer or the client was not given back exactly once');
  equal(clock.waiting, 0, 'a timer outlived its connection');
  tally(outcome);
};
