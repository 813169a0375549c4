import { once } from 'node:events';
import { expect, test } from 'vitest';
import { FrameReader } from '../../broker/amqp091/frame-reader.ts';
import { encode, Method } from '../../broker/amqp091/methods.ts';
import { decodeProperties, type Table } from '../../broker/table/index.ts';
import { type Random, seededRandom } from '../../runtime/index.ts';
import {
  ack,
  bare,
  close,
  consume,
  declare,
  flagged,
  frame,
  get,
  HEARTBEAT,
  handshake,
  method,
  naming,
  openChannel,
  publish,
  RawClient,
  withTable,
} from './raw-client.ts';
import { startScriptedBroker } from './scripted-broker.ts';

const CASES = Number(process.env.FUZZ_CASES ?? 600);

const headers: Table = new Map([
  [
    'list',
    {
      type: 'A',
      value: [
        { type: 'S', value: Buffer.from('text') },
        { type: 'l', value: 5n },
      ],
    },
  ],
  ['table', { type: 'F', value: new Map([['flag', { type: 't', value: true }]]) }],
]);

const operations = (channel: number) => [
  publish(channel, 'q', 'body', { properties: { headers, expiration: '10', userId: 'guest' }, step: 3 }),
  publish(channel, 'q', '', { exchange: 'x', flags: 1 }),
  declare(channel, 'q'),
  consume(channel, 'q', ''),
  get(channel, 'q', 0),
  ack(channel, 0, 1),
  method(channel, withTable(naming(Method.queueBind, 'q', 'x', 'k').u8(0), headers)),
  method(channel, encode(Method.basicQos).u32(0).u16(2).u8(1)),
  flagged(channel, Method.basicRecover, 1),
  flagged(channel, Method.confirmSelect),
  Buffer.concat([bare(channel, Method.txSelect), ack(channel, 0, 1), bare(channel, Method.txCommit)]),
  close(channel),
  HEARTBEAT,
];

function damage(bytes: Buffer, random: Random) {
  for (let count = random.below(4); count > 0; count--) {
    bytes[random.below(bytes.length)] = [0, 1, 255, random.below(256)][random.below(4)]!;
  }
  return random.below(8) === 0 ? bytes.subarray(0, random.below(bytes.length)) : bytes;
}

test('damaged conversations fault nothing, leak nothing and pass on no malformed header', async () => {
  const random = seededRandom(91);
  const malformed: Buffer[] = [];
  let handedOut = 0;
  const broker = await startScriptedBroker({
    get: async () => ({ delivery: broker.delivery(`${handedOut++}`), ready: 0 }),
    publish({ properties }) {
      try {
        decodeProperties(properties);
      } catch {
        malformed.push(properties);
      }
      return 'unroutable';
    },
  });
  const choices = [...operations(1), ...operations(2)];
  const heard = new Set<string>();
  for (let count = 0; count < CASES; count++) {
    const opening = Buffer.concat([handshake(), openChannel(1), openChannel(2)]);
    const rest = Buffer.concat(Array.from({ length: 12 }, () => choices[random.below(choices.length)]!));
    const client = new RawClient(broker.port);
    client.socket.end(
      Buffer.concat([count % 5 === 0 ? damage(opening, random) : opening, damage(rest, random)]),
    );
    await once(client.socket, 'close');
    for (const { name } of client.frames) heard.add(name);
  }
  await broker.listener.close();

  expect([broker.errors, malformed, broker.clock.timers.size]).toEqual([[], [], 0]);
  const settled = broker.events.filter((event) => /^(ack|reject|requeue) /.test(event));
  expect(settled.map((event) => Number(event.split(' ')[1])).sort((a, b) => a - b)).toEqual(
    Array.from({ length: handedOut }, (_, index) => index),
  );
  expect(broker.events.filter((event) => event.startsWith('cancel'))).toHaveLength(broker.sinks.length);
  expect([...heard]).toEqual(expect.arrayContaining(['connection.close', 'channel.close', 'basic.return']));
  expect(heard).not.toContain('malformed');
});

test('frames come out the same however the bytes are cut', () => {
  const random = seededRandom(7);
  for (let round = 0; round < 200; round++) {
    const payloads = Array.from({ length: 12 }, () =>
      random.bytes(random.below([2, 40, 5000][random.below(3)]!)),
    );
    const stream = Buffer.concat(payloads.map((payload, index) => frame(3, index, payload)));
    const reader = new FrameReader();
    const seen: string[] = [];
    for (let at = 0; at < stream.length; ) {
      const end = at + 1 + random.below([1, 9, 6000][random.below(3)]!);
      reader.push(stream.subarray(at, end));
      at = end;
      while ((at >= stream.length || random.below(4) > 0) && reader.next()) {
        const { buffer, offset, end } = reader.payload();
        const copy = Buffer.alloc(reader.size);
        reader.copyPayload(copy, 0);
        seen.push(`${reader.channel} ${buffer.toString('hex', offset, end)} ${copy.toString('hex')}`);
      }
    }
    expect(seen).toEqual(
      payloads.map((bytes, index) => `${index} ${bytes.toString('hex')} ${bytes.toString('hex')}`),
    );
  }
});
