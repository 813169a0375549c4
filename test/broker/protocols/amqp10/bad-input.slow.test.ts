/** Input that breaks a bare rhea server, and other input that no client should send. */
import { beforeAll, describe, expect, test } from 'vitest';
import { startTestBrokers } from '../../../support/brokers.ts';
import { freshName } from '../../../support/clients.ts';
import * as raw from './raw-client.ts';

const { AMQP_HEADER, bodyOf, bytesOf, encode, frameOf, hex, outcome, RawClient, SASL_HEADER } = raw;
const FRAMING = 'amqp:connection:framing-error';
const DECODE = 'amqp:decode-error';

let port;
beforeAll(async () => {
  [{ amqpPort: port }] = await startTestBrokers(1);
});

/** A client with a sender on handle 0 to a new queue that holds these messages. */
async function withQueue(bodies, open?, begin?) {
  const client = await RawClient.open(port, open, begin);
  const queue = freshName();
  await client.sender(0, queue);
  await client.publish(0, ...bodies.map((body) => encode(body)));
  return { client, queue };
}

async function drained(client, handle, queue) {
  await client.attach(handle, true, queue);
  client.flow({ handle, delivery_count: 0, link_credit: 10_000, drain: true });
  while (!(await client.next('flow')).drain);
  return (await client.all('transfer')).map(bodyOf);
}

describe('a malformed frame closes only its connection', () => {
  const nested = (depth) => (depth === 0 ? '40' : `0040${nested(depth - 1)}`);

  test('an array that claims four billion items, before the login', async () => {
    const { client: other } = await withQueue([]);
    const client = new RawClient(port).write(SASL_HEADER, frameOf(hex('f0 00000005 ffffffff 40'), 1));
    await client.closed;
    const inList = new RawClient(port).write(
      SASL_HEADER,
      frameOf(hex('005341 c00b01 f0 00000005 ffffffff 40'), 1),
    );
    await inList.closed;
    expect(await other.publish(0, encode('alive'))).toEqual(['accepted']);
  });

  test.each([
    ['a size over the limit', hex('00020001 02000000'), FRAMING],
    ['a size below the header', hex('00000004 02000000'), FRAMING],
    ['a data offset of 1', hex('00000008 01000000'), FRAMING],
    ['a SASL frame after the login', frameOf(hex('005341 45'), 1), FRAMING],
    ['an unknown performative', frameOf(hex('005399 45')), FRAMING],
    ['a payload after a flow', frameOf(hex('005313 c00504 40434343 40')), FRAMING],
    ['an unknown type code', frameOf(hex('005313 c00201 ff')), DECODE],
    ['a list longer than the frame', frameOf(hex('005313 c07f01 40')), DECODE],
    ['a list longer than its items', frameOf(hex('005317 c00301 4040')), DECODE],
    ['thousands of empty array items', frameOf(hex('005317 c00b01 f0 00000005 0000ffff 40')), DECODE],
    ['deep nesting', frameOf(hex(`005317 c0ca01 ${nested(100)}`)), DECODE],
    ['a missing handle', frameOf(hex('005314 45')), DECODE],
    ['a string for a handle', frameOf(hex('005316 c00401 a10178')), DECODE],
    ['a second open', bytesOf('open', { container_id: 'again' }), 'amqp:illegal-state'],
    ['a channel without a session', bytesOf('end', {}, undefined, 9), 'amqp:illegal-state'],
    ['a handle over the limit', bytesOf('attach', { name: 'n', handle: 5000, role: true }), FRAMING],
  ])('%s', async (_, bytes, condition) => {
    const { client: other } = await withQueue([]);
    const client = await RawClient.open(port);
    expect((await client.write(bytes).next('close')).error.condition).toBe(condition);
    await client.closed;
    expect(await other.publish(0, encode('alive'))).toEqual(['accepted']);
  });
});

test('a sender without a target is attached as an anonymous one', async () => {
  const client = await RawClient.open(port);
  client.send('attach', { name: 'n', handle: 0, role: false, initial_delivery_count: 0 });
  expect((await client.next('attach')).target).toMatchObject({ dynamic: false });
  expect((await client.next('flow')).link_credit).toBeGreaterThan(0);
});

describe('the handshake', () => {
  const plain = (text) => bytesOf('sasl_init', { mechanism: 'PLAIN', initial_response: Buffer.from(text) });

  test.each([
    ['a wrong password', plain('\0guest\0wrong')],
    ['a response without separators', plain('guest')],
    ["another user's identity", plain('admin\0guest\0guest')],
    ['an unknown mechanism', bytesOf('sasl_init', { mechanism: 'constructor' })],
  ])('%s is refused and the socket closed, whatever follows it', async (_, init) => {
    const client = new RawClient(port).write(
      SASL_HEADER,
      init,
      AMQP_HEADER,
      bytesOf('open', { container_id: 'c' }),
    );
    await client.closed;
    expect(client.inbox.map(({ kind }) => kind)).toEqual(['header', 'sasl_mechanisms', 'sasl_outcome']);
    expect(client.inbox[2].code).toBe(1);
  });

  test('may come all at once, or a byte at a time', async () => {
    const bytes = Buffer.concat([
      SASL_HEADER,
      plain('\0guest\0guest'),
      AMQP_HEADER,
      bytesOf('open', { container_id: 'c' }),
    ]);
    expect((await new RawClient(port).write(bytes).next('open')).container_id).toBe('a');
    const slow = new RawClient(port);
    for (const byte of bytes)
      await new Promise((resolve) => slow.socket.write(Buffer.of(byte), () => setImmediate(resolve)));
    expect((await slow.next('open')).container_id).toBe('a');
  });

  test('PLAIN without an initial response is challenged for one', async () => {
    const client = new RawClient(port).write(SASL_HEADER, bytesOf('sasl_init', { mechanism: 'PLAIN' }));
    await client.next('sasl_challenge');
    client.send('sasl_response', { response: Buffer.from('\0guest\0guest') });
    expect((await client.next('sasl_outcome')).code).toBe(0);
  });

  test.each([{ max_frame_size: 100 }, { idle_time_out: 1 }])('an open with %o is refused', async (fields) => {
    const client = new RawClient(port).write(AMQP_HEADER).send('open', { container_id: 'c', ...fields });
    expect((await client.next('close')).error.condition).toBe('amqp:invalid-field');
  });
});

describe('transfers', () => {
  const piece = Buffer.alloc(128 * 1000);
  const more = (client, handle, count) => {
    for (let sent = 0; sent < count; sent++) client.send('transfer', { handle, more: true }, piece);
  };

  test('a message over the limit ends its link', async () => {
    const { client } = await withQueue([]);
    more(client.transfer(0, piece, { more: true }), 0, 135);
    expect((await client.next('detach')).error.condition).toBe('amqp:link:message-size-exceeded');
  });

  test('unfinished messages on many links end the connection', async () => {
    const { client, queue } = await withQueue([]);
    for (const handle of [1, 2, 3]) await client.sender(handle, queue);
    for (const handle of [1, 2, 3]) more(client.transfer(handle, piece, { more: true }), handle, 100);
    expect((await client.next('close')).error.condition).toBe('amqp:resource-limit-exceeded');
  });

  test('an aborted one is not delivered', async () => {
    const { client, queue } = await withQueue([]);
    client.transfer(0, encode('whole'), { aborted: true });
    client.transfer(0, encode('in parts'), { more: true }).send('transfer', { handle: 0, aborted: true });
    await client.publish(0, encode('kept'));
    expect(await drained(client, 1, queue)).toEqual(['kept']);
  });

  test.each([
    ['no section', 'a10178'],
    ['a cut section', '005375 a005 78'],
    ['two headers', '005370 45 005375 a00178 005370 45'],
    ['two kinds of body', '005375 a00178 005377 40'],
    ['malformed application properties', '005374 c10302 40ff 005377 40'],
  ])('a message with %s is rejected, and the link goes on', async (_, bytes) => {
    const { client } = await withQueue([]);
    expect(await client.publish(0, hex(bytes), encode('next'))).toEqual(['rejected', 'accepted']);
  });

  test('a malformed message that is pre-settled ends its link', async () => {
    const { client } = await withQueue([]);
    client.transfer(0, hex('ff'), { settled: true });
    expect((await client.next('detach')).error.condition).toBe(DECODE);
  });

  test('ids wrap at 2^32', async () => {
    const { client, queue } = await withQueue([], {}, { next_outgoing_id: 2 ** 32 - 2 });
    const bodies = ['a', 'b', 'c', 'd'];
    expect(await client.publish(0, ...bodies.map((body) => encode(body)))).toEqual(
      bodies.map(() => 'accepted'),
    );
    expect(await drained(client, 1, queue)).toEqual(bodies);
  });

  test('one on a handle without a link ends the session, and another may begin', async () => {
    const client = await RawClient.open(port);
    client.transfer(7, encode('m'));
    expect((await client.next('end')).error.condition).toBe('amqp:session:unattached-handle');
    client.send('end').send('begin', { next_outgoing_id: 0, incoming_window: 9, outgoing_window: 9 });
    expect((await client.next('begin')).remote_channel).toBe(0);
  });
});

describe('deliveries', () => {
  test('neighbours get their own outcomes, to the publisher and from the consumer', async () => {
    const { client, queue } = await withQueue([]);
    expect(await client.publish(0, encode('a'), hex('ff'), encode('b'))).toEqual([
      'accepted',
      'rejected',
      'accepted',
    ]);
    await client.receiver(1, queue, 2);
    await client.several('transfer', 2);
    client.settle(0, outcome.accepted()).settle(1, outcome.released());
    expect(await drained(client, 2, queue)).toEqual(['b']);
  });

  test('one left unsettled stalls none of the thousands after it', async () => {
    const { client, queue } = await withQueue(Array.from({ length: 1500 }, (_, index) => index));
    await client.publish(0, ...Array.from({ length: 1500 }, (_, index) => encode(1500 + index)));
    await client.receiver(1, queue, 3000);
    for (let id = 0; id < 3000; id++) {
      expect(bodyOf(await client.next('transfer'))).toBe(id);
      if (id > 0) client.settle(id, outcome.accepted());
    }
  });

  test('no more are sent than the credit', async () => {
    const { client, queue } = await withQueue(Array.from({ length: 100 }, (_, index) => index));
    await client.receiver(1, queue, 10);
    await client.several('transfer', 10);
    expect(await drained(client, 2, queue)).toHaveLength(90);
  });

  test('a disposition over two billion ids settles those that exist', async () => {
    const { client, queue } = await withQueue(['a', 'b', 'c']);
    await client.receiver(1, queue, 3);
    await client.several('transfer', 3);
    // Walking the range would take this test past its time-out.
    for (let count = 0; count < 200; count++) client.settle(1, outcome.accepted(), { last: 2 ** 31 });
    await client.send('detach', { handle: 1, closed: true }).next('detach');
    expect(await drained(client, 2, queue)).toEqual(['a']);
  });

  test('a detach, an end and a close that carry errors are answered', async () => {
    const { client } = await withQueue([]);
    const error = { condition: 'amqp:internal-error', description: 'the client failed' };
    client.send('detach', { handle: 0, closed: true, error }).send('end', { error }).send('close', { error });
    for (const kind of ['detach', 'end', 'close']) expect((await client.next(kind)).error).toBeUndefined();
  });

  test('one link name may be used in both directions', async () => {
    const client = await RawClient.open(port);
    const queue = freshName();
    await client.sender(0, queue, { name: '__proto__' });
    await client.receiver(1, queue, 1, { name: '__proto__' });
    await client.publish(0, encode('m'));
    expect(bodyOf(await client.next('transfer'))).toBe('m');
  });
});
