import { setImmediate as turn } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { Method } from '../../../../broker/protocols/amqp091/methods.ts';
import type { QueueInfo } from '../../../../broker/core/index.ts';
import {
  ack,
  bare,
  close,
  consume,
  declare,
  flagged,
  frame,
  get,
  HEADER,
  HEARTBEAT,
  openChannel,
  publish,
  RawClient,
} from './raw-client.ts';
import { gate, startScriptedBroker } from './scripted-broker.ts';

const MIB = 1024 * 1024;
const NO_WAIT = 16;
const QUEUE: QueueInfo = { name: 'q', messages: 0, consumers: 0 };
const repeat = (count: number, bytes: Buffer) => Array.from({ length: count }, () => bytes);

/** Client and broker share this event loop, so a value that turns don't change has stopped for good. */
async function settledValue(read: () => number) {
  for (let last = Number.NaN; last !== read(); ) {
    last = read();
    for (let count = 0; count < 200; count++) await turn();
  }
  return read();
}

/** Writes for as long as the socket takes it, up to a bound. */
function flood(client: RawClient, bytes: Buffer, times: number) {
  const progress = { sent: 0 };
  const more = () => {
    if (progress.sent < times) client.socket.write(bytes, (error) => error ?? (progress.sent++, more()));
  };
  more();
  return progress;
}

async function consuming(script = {}) {
  const broker = await startScriptedBroker(script);
  const client = await RawClient.open(broker.port);
  await client.send(consume(1, 'q', 'tag')).expect('basic.consume-ok');
  broker.sinks[0]!.deliver(broker.delivery('m'));
  await client.message('basic.deliver');
  return { broker, client };
}

describe('order', () => {
  test('a waiting channel holds back its own operations and no others', async () => {
    const declared = gate<QueueInfo>();
    const broker = await startScriptedBroker({ declareQueue: () => declared.opened });
    const client = await RawClient.open(broker.port);
    client.send(declare(1, 'q', NO_WAIT), publish(1, 'late', ''), openChannel(2), publish(2, 'early', ''));
    await client.expect('channel.open-ok');
    await client.sync(2);
    expect(broker.events).toEqual(['publish early']);
    declared.open(QUEUE);
    await client.sync(1);
    expect(broker.events).toEqual(['publish early', 'publish late']);
  });

  test('a publish that has to be tried again keeps its place and its tag', async () => {
    const keys: string[] = [];
    const broker = await startScriptedBroker({
      publish: (message) => (keys.push(message.routingKey) <= 2 ? turn() : 'unroutable'),
    });
    const client = await RawClient.open(broker.port);
    client.send(flagged(1, Method.confirmSelect, 1), publish(1, 'a', ''), publish(1, 'b', ''));
    const confirms = [await client.expect('basic.ack'), await client.expect('basic.ack')];
    expect([confirms.map((confirm) => confirm.u64()), keys]).toEqual([
      [1, 2],
      ['a', 'a', 'a', 'b'],
    ]);
  });

  test('confirms are cumulative only over what is settled', async () => {
    const broker = await startScriptedBroker();
    const client = await RawClient.open(broker.port);
    await client.send(flagged(1, Method.confirmSelect, 1), ...repeat(7, publish(1, 'q', ''))).sync();
    const settle = (...tags: number[]) => tags.forEach((tag) => broker.receipts[tag - 1]!.settled(tag !== 6));
    const next = async () => {
      const { name, args } = await client.next();
      return `${name} ${args.u64()}${args.u8() ? ' multiple' : ''}`;
    };
    settle(2, 1, 4);
    expect([await next(), await next()]).toEqual(['basic.ack 2 multiple', 'basic.ack 4']);
    settle(7, 6, 5, 3);
    expect([await next(), await next(), await next()]).toEqual([
      'basic.ack 5 multiple',
      'basic.nack 6',
      'basic.ack 7',
    ]);
  });

  test("a closed channel's confirms don't reach the next channel of that number", async () => {
    const broker = await startScriptedBroker();
    const client = await RawClient.open(broker.port);
    await client
      .send(flagged(1, Method.confirmSelect, 1), publish(1, 'q', ''), close(1))
      .expect('channel.close-ok');
    await client.send(openChannel(1)).expect('channel.open-ok');
    broker.receipts[0]!.settled(true);
    await client.sync();
    await client.sync();
    expect(client.frames).toEqual([]);
  });

  test.each([
    [true, 'tx.commit-ok', ['publish q', 'ack m']],
    [false, 'channel.close', ['publish q', 'cancel q', 'requeue m']],
  ])("a commit's acks wait until its publishes are stored (%s)", async (stored, answer, events) => {
    const { broker, client } = await consuming();
    client.send(bare(1, Method.txSelect), ack(1, 1), publish(1, 'q', ''), bare(1, Method.txCommit));
    await client.expect('tx.select-ok');
    await expect.poll(() => broker.events).toEqual(['publish q']);
    broker.receipts[0]!.settled(stored);
    await client.expect(answer);
    expect(broker.events).toEqual(events);
  });
});

describe('closing', () => {
  test.each<[string, (client: RawClient) => unknown]>([
    ['connection.close', (client) => client.send(close(0)).expect('connection.close-ok')],
    ['a FIN', (client) => client.socket.end()],
    ['a reset', (client) => client.socket.resetAndDestroy()],
    ['a malformed frame', (client) => client.send(frame(9, 0, Buffer.alloc(0)))],
  ])('%s lets held publishes through, then cancels, then requeues', async (_, leave) => {
    const declared = gate<QueueInfo>();
    const { broker, client } = await consuming({ declareQueue: () => declared.opened });
    await client
      .send(declare(1, 'q', NO_WAIT), publish(1, 'last', ''), openChannel(2))
      .expect('channel.open-ok');
    const left = leave(client);
    await expect.poll(() => broker.sinks[0]!.credit()).toBe(0);
    declared.open(QUEUE);
    await left;
    await expect.poll(() => broker.events).toEqual(['publish last', 'cancel q', 'requeue m', 'close']);
  });

  test('a channel whose close has to wait takes no more deliveries, which its client would drop', async () => {
    const { broker, client } = await consuming();
    broker.state.congested = true;
    await client.send(publish(1, 'q', ''), close(1), openChannel(2)).expect('channel.open-ok');
    expect(broker.sinks[0]!.credit()).toBe(0);
    broker.makeRoom();
    await client.expect('channel.close-ok');
  });

  test('a client that leaves a congested queue loses nothing', async () => {
    const broker = await startScriptedBroker();
    broker.state.congested = true;
    const client = await RawClient.open(broker.port);
    await client.sendAndLeave(...repeat(3000, publish(1, 'q', 'a')));
    await expect.poll(() => broker.events.at(-1)).toBe('close');
    expect(broker.events.length).toBe(3001);
  });

  test('a shutdown says so, and leaves no timer', async () => {
    const { broker, client } = await consuming();
    const closing = broker.listener.close();
    expect(await client.closed('connection')).toBe('320 CONNECTION_FORCED - broker shutdown');
    await client.send(bare(0, Method.connectionCloseOk)).expect('FIN');
    await closing;
    expect(broker.events).toEqual(['cancel q', 'requeue m', 'close']);
    expect(broker.clock.timers.size).toBe(0);
  });

  test("a fault in the broker goes to the log, and the client isn't shown it", async () => {
    const broker = await startScriptedBroker({ get: () => Promise.reject(new Error('secret')) });
    const client = await RawClient.open(broker.port);
    expect(await client.send(get(1, 'q')).closed('connection')).toMatch(/^541 INTERNAL_ERROR(?!.*secret)/);
    expect(broker.errors).toHaveLength(1);
  });
});

describe('back-pressure', () => {
  test('congestion stops the socket, is not held against its heartbeats, and ends', async () => {
    const broker = await startScriptedBroker();
    broker.state.congested = true;
    const client = await RawClient.open(broker.port, { heartbeat: 2 });
    const progress = flood(client, publish(1, 'q', Buffer.alloc(MIB)), 64);
    expect(await settledValue(() => progress.sent)).toBeLessThan(64);
    for (let tick = 0; tick < 8; tick++) {
      broker.clock.advance(1000);
      await turn();
    }
    await client.expect('heartbeat');
    expect(broker.events).toEqual(['publish q']);
    broker.makeRoom();
    await expect.poll(() => broker.events).toEqual(Array(64).fill('publish q'));
  });

  test('acks pass the publishes that wait for room', async () => {
    const { broker, client } = await consuming();
    broker.state.congested = true;
    client.send(...repeat(4, publish(1, 'q', Buffer.alloc(MIB))), ack(1, 1));
    await expect.poll(() => broker.events).toEqual(['publish q', 'ack m']);
  });

  test("a client that doesn't read gets no more deliveries until it does", async () => {
    const broker = await startScriptedBroker();
    const client = await RawClient.open(broker.port);
    const body = Buffer.alloc(100_000, 'x');
    let delivered = 0;
    broker.state.onWake = (sink) => {
      for (; delivered < 500 && sink.credit() > 0; delivered++) sink.deliver(broker.delivery('m', body));
    };
    client.socket.pause();
    client.send(consume(1, 'q', 'tag', 2 | 8));
    await expect.poll(() => delivered).toBeGreaterThan(0);
    expect(await settledValue(() => delivered)).toBeLessThan(500);
    client.socket.resume();
    for (let count = 0; count < 500; count++)
      expect((await client.message('basic.deliver')).length).toBe(body.length);
  });

  test("a client that doesn't read its replies is no longer served until it does", async () => {
    const body = Buffer.alloc(MIB);
    let gets = 0;
    const broker = await startScriptedBroker({
      get: async () => ({ delivery: broker.delivery(`${gets++}`, body), ready: 0 }),
    });
    const client = await RawClient.open(broker.port);
    client.socket.pause();
    client.send(...repeat(64, get(1, 'q')));
    await expect.poll(() => gets).toBeGreaterThan(0);
    expect(await settledValue(() => gets)).toBeLessThan(64);
    client.socket.removeAllListeners('data').resume();
    await expect.poll(() => gets).toBe(64);
  });

  test('a consumer with a deep queue leaves room for the others', async () => {
    const broker = await startScriptedBroker();
    const client = await RawClient.open(broker.port);
    client.send(openChannel(2), consume(1, 'q', 'a', 2), consume(1, 'q', 'b', 2), consume(2, 'q', 'c', 2));
    await client.expect('channel.open-ok', 'basic.consume-ok', 'basic.consume-ok', 'basic.consume-ok');
    const served: unknown[] = [];
    broker.state.onWake = (sink) => {
      while (served.length < 32 && sink.credit() > 0) {
        served.push(sink);
        sink.deliver(broker.delivery('m', Buffer.alloc(MIB)));
      }
    };
    broker.state.onWake(broker.sinks[0]!);
    await expect.poll(() => new Set(served).size).toBe(3);
  });
});

describe('limits', () => {
  test('a handshake must finish in time', async () => {
    const broker = await startScriptedBroker();
    const client = new RawClient(broker.port).send(HEADER);
    await client.expect('connection.start');
    broker.clock.advance(10_000);
    expect(await client.closed('connection')).toMatch(/handshake took longer/);
    await client.expect('FIN');
  });

  test('heartbeats go both ways, and two silent intervals end the connection', async () => {
    const broker = await startScriptedBroker();
    const client = await RawClient.open(broker.port, { heartbeat: 2 });
    for (let round = 0; round < 4; round++) {
      broker.clock.advance(1000);
      broker.clock.advance(1000);
      await client.expect('heartbeat');
      await client.send(HEARTBEAT).sync();
    }
    for (let tick = 0; tick < 4; tick++) broker.clock.advance(1000);
    expect(broker.events).toEqual([]);
    broker.clock.advance(1000);
    await expect.poll(() => [broker.events, client.frames.at(-1)?.name]).toEqual([['close'], 'FIN']);
  });
});
