import { beforeAll, describe, expect, test } from 'vitest';
import { encode, Method } from '../../../../broker/protocols/amqp091/methods.ts';
import { encodeTable, type Field, readTable } from '../../../../broker/codec/amqp091/index.ts';
import { startTestBrokers } from '../../../support/brokers.ts';
import {
  ack,
  bare,
  close,
  consume,
  contentHeader,
  declare,
  flagged,
  frame,
  get,
  HEADER,
  handshake,
  type Login,
  method,
  naming,
  openChannel,
  publish,
  RawClient,
  withTable,
} from './raw-client.ts';

let port: number;
beforeAll(async () => {
  port = (await startTestBrokers(1))[0]!.amqpPort;
});

const text = (value: string): Field => ({ type: 'S', value: Buffer.from(value) });
const EXCLUSIVE = 4;
const basicPublish = method(1, naming(Method.basicPublish, '', 'nowhere').u8(0));

describe('the handshake', () => {
  test('offers what clients look for', async () => {
    const client = new RawClient(port).send(handshake());
    const start = await client.expect('connection.start');
    expect([start.u8(), start.u8()]).toEqual([0, 9]);
    const properties = readTable(start);
    expect(properties.get('product')).toEqual(text('oigy'));
    expect(start.longBytes().toString()).toBe('PLAIN AMQPLAIN ANONYMOUS');
    const tune = await client.expect('connection.tune');
    expect([tune.u16(), tune.u32(), tune.u16()]).toEqual([2047, 131072, 60]);
  });

  test.each<Login>([
    { mechanism: 'PLAIN', response: 'guest\0guest\0guest' },
    {
      mechanism: 'AMQPLAIN',
      response: encodeTable(
        new Map([
          ['LOGIN', text('guest')],
          ['PASSWORD', text('guest')],
        ]),
      ),
    },
    { mechanism: 'ANONYMOUS', response: '' },
  ])('logs in with $mechanism, takes a new secret, and closes with FIN', async (login) => {
    const client = await RawClient.open(port, login);
    client.send(
      method(0, encode(Method.connectionUpdateSecret).longBytes(Buffer.from('guest')).shortText('why')),
    );
    await client.expect('connection.update-secret-ok');
    await client.send(close(0)).expect('connection.close-ok');
    expect((await client.next()).name).toBe('FIN');
  });

  test('explains a wrong password only to a client that asked for that', async () => {
    const response = '\0guest\0wrong';
    const told = new RawClient(port).send(
      handshake({ response, capabilities: ['authentication_failure_close'] }),
    );
    await told.expect('connection.start');
    expect(await told.closed('connection')).toMatch(/^403 ACCESS_REFUSED - Login was refused/);
    await new RawClient(port).send(handshake({ response })).expect('connection.start', 'FIN');
  });

  test.each<[Login, RegExp]>([
    [{ vhost: 'missing' }, /^530 NOT_ALLOWED/],
    [{ frameMax: 512 }, /^530 .*frame_max = 512/],
    [{ frameMax: 1 << 20 }, /^530 .*frame_max/],
    [{ channelMax: 0 }, /^530 .*channel_max = 0/],
  ])('refuses %j', async (login, reason) => {
    const client = new RawClient(port).send(handshake(login));
    await client.expect('connection.start', 'connection.tune');
    expect(await client.closed('connection')).toMatch(reason);
  });

  test.each([
    ['an unknown mechanism', handshake({ mechanism: 'MAGIC' }), /^503 .*'MAGIC'/],
    ['a response without a password', handshake({ response: 'guest' }), /^502 /],
    [
      'an open without a login',
      Buffer.concat([HEADER, method(0, encode(Method.connectionOpen).shortText('/').u16(0))]),
      /^503 /,
    ],
    ['a channel without a login', Buffer.concat([HEADER, openChannel(1)]), /^505 /],
    ['a large frame', Buffer.concat([HEADER, Buffer.from([1, 0, 0, 0, 1, 0, 0])]), /^501 .*frame_max/],
  ])('refuses %s', async (_, bytes, reason) => {
    const client = new RawClient(port).send(bytes);
    await client.expect('connection.start');
    expect(await client.closed('connection')).toMatch(reason);
  });
});

function nested(depth: number): Map<string, Field> {
  return new Map(depth === 1 ? [] : [['n', { type: 'F', value: nested(depth - 1) }]]);
}

test.each<[string, Buffer[], RegExp]>([
  ['an unknown frame type', [frame(9, 1, Buffer.alloc(0))], /^501 /],
  ['a wrong end octet', [Buffer.from([8, 0, 0, 0, 0, 0, 0, 0])], /^501 /],
  ['a frame over frame_max', [frame(3, 1, Buffer.alloc(140_000))], /^501 .*frame_max/],
  ['an unknown method', [bare(1, (60 << 16) + 999)], /^501 /],
  ['arguments cut short', [method(1, naming(Method.queueDeclare, 'q'))], /^501 /],
  ['bytes after the arguments', [flagged(1, Method.txSelect)], /^501 /],
  [
    'a table nested too deep',
    [publish(1, 'q', '', { properties: { headers: nested(33) } })],
    /^501 .*limit of 32/,
  ],
  [
    'an unknown field type in the headers',
    [basicPublish, contentHeader(1, 0, Buffer.from([0x20, 0, 0, 0, 0, 3, 1, 97, 63]))],
    /^501 /,
  ],
  [
    'a body longer than announced',
    [basicPublish, contentHeader(1, 1), frame(3, 1, Buffer.from('ab'))],
    /^501 /,
  ],
  ['a method that only brokers send', [bare(1, Method.basicQosOk)], /^503 /],
  ["a channel's method on channel 0", [bare(0, Method.txSelect)], /^504 /],
  [
    "a connection's method on a channel",
    [method(1, encode(Method.connectionTuneOk).u16(1).u32(8192).u16(0))],
    /^503 /,
  ],
  ['a channel that is not open', [bare(2, Method.txSelect)], /^504 CHANNEL_ERROR - expected 'channel.open'/],
  ['a channel opened twice', [openChannel(1)], /^504 CHANNEL_ERROR - second 'channel.open' seen/],
  ['a header without a publish', [contentHeader(1, 0)], /^505 /],
  ['a body without a header', [basicPublish, frame(3, 1, Buffer.from('a'))], /^505 /],
  ['a method inside a message', [basicPublish, bare(1, Method.txSelect)], /^505 /],
  ['content on channel 0', [contentHeader(0, 0)], /^505 /],
  ['a heartbeat on a channel', [frame(8, 1, Buffer.alloc(0))], /^505 /],
  ['immediate', [publish(1, 'q', 'a', { flags: 2 })], /^540 NOT_IMPLEMENTED - immediate=true/],
  ['flow off', [flagged(1, Method.channelFlow)], /^540 NOT_IMPLEMENTED - active=false/],
  ['recover without requeue', [flagged(1, Method.basicRecover)], /^540 NOT_IMPLEMENTED - requeue=false/],
  [
    'a prefetch size',
    [method(1, encode(Method.basicQos).u32(9).u16(0).u8(0))],
    /^540 NOT_IMPLEMENTED - prefetch_size!=0 \(9\)/,
  ],
  [
    'a consumer tag in use',
    [declare(1, '', 16 | EXCLUSIVE), consume(1, '', 't', 8), consume(1, '', 't', 8)],
    /^530 NOT_ALLOWED - attempt to reuse consumer tag 't'/,
  ],
])('%s closes that connection only', async (_, frames, reason) => {
  const [client, bystander] = await Promise.all([RawClient.open(port), RawClient.open(port)]);
  expect(await client.send(...frames).closed('connection')).toMatch(reason);
  await client.send(bare(0, Method.connectionCloseOk)).expect('FIN');
  await bystander.sync();
});

test.each<[string, Buffer[], RegExp]>([
  ['an unknown tag', [ack(1, 7)], /^406 PRECONDITION_FAILED - unknown delivery tag 7$/],
  ['an unknown tag with multiple', [ack(1, 7, 1)], /^406 PRECONDITION_FAILED - unknown delivery tag 7$/],
  [
    'a missing exchange',
    [publish(1, 'k', 'a', { exchange: 'missing' })],
    /^404 NOT_FOUND - no exchange 'missing'/,
  ],
  ['the empty name before a declare', [get(1, '')], /^404 NOT_FOUND - no previously declared queue/],
  ['a commit without a transaction', [bare(1, Method.txCommit)], /^406 .* channel is not transactional/],
  [
    "another user's id",
    [publish(1, 'q', 'a', { properties: { userId: 'eve' } })],
    /^406 .* user_id property set to 'eve' but authenticated user was 'guest'/,
  ],
  ...['soon', '-1', '1.5', '', '315360000001'].map((expiration): [string, Buffer[], RegExp] => [
    `the expiration '${expiration}'`,
    [publish(1, 'q', 'a', { properties: { expiration } })],
    /^406 .* invalid expiration/,
  ]),
  [
    'a body over 16 MiB',
    [publish(1, 'q', Buffer.alloc(2 ** 24 + 1))],
    /^406 .* message size 16777217 is larger than configured max size 16777216/,
  ],
  [
    'a priority that is no number',
    [
      declare(1, '', 16 | EXCLUSIVE),
      method(1, withTable(naming(Method.basicConsume, '', '').u8(0), new Map([['x-priority', text('1')]]))),
    ],
    /^406 .* invalid arg 'x-priority'/,
  ],
])('%s closes the channel, which can be opened again', async (_, frames, reason) => {
  const client = await RawClient.open(port);
  client.send(...frames, publish(1, 'ignored', 'a'), bare(1, Method.txSelect));
  expect(await client.closed('channel')).toMatch(reason);
  await client.send(bare(1, Method.channelCloseOk), openChannel(1)).expect('channel.open-ok');
});

test('both sides may close a channel at once', async () => {
  const client = await RawClient.open(port);
  expect(await client.send(get(1, 'missing'), close(1)).closed('channel')).toMatch(/^404 /);
  await client.expect('channel.close-ok');
  await client.send(bare(1, Method.channelCloseOk), openChannel(1)).expect('channel.open-ok');
});

test('channels beyond channel_max are refused', async () => {
  const client = await RawClient.open(port, { channelMax: 1 });
  expect(await client.send(openChannel(2)).closed('connection')).toMatch(/^530 .*channel_max \(1\)/);
});

test('no-wait operations take effect in order, and the empty name is the last queue', async () => {
  const client = await RawClient.open(port);
  const exchange = 'no-wait';
  client.send(
    method(1, withTable(naming(Method.exchangeDeclare, exchange, 'direct').u8(16))),
    declare(1, 'last', 16 | EXCLUSIVE),
    method(1, withTable(naming(Method.queueBind, '', exchange, '').u8(1))),
    publish(1, 'last', 'kept', { exchange }),
    consume(1, '', 'tag', 8),
  );
  expect(await client.message('basic.deliver')).toBe('kept');
  client.send(
    method(1, encode(Method.basicCancel).shortText('tag').u8(1)),
    method(1, naming(Method.queuePurge, '').u8(1)),
    method(1, naming(Method.queueDelete, '').u8(4)),
    method(1, naming(Method.exchangeDelete, exchange).u8(2)),
    get(1, ''),
  );
  expect(await client.closed('channel')).toMatch(/^404 .*'last'/);
});

test('a return comes before its confirm', async () => {
  const client = await RawClient.open(port);
  client.send(
    flagged(1, Method.confirmSelect, 1),
    publish(1, 'nowhere', '', { exchange: 'amq.direct', flags: 1 }),
  );
  const returned = await client.expect('basic.return');
  expect([returned.u16(), returned.shortText()]).toEqual([312, 'NO_ROUTE']);
  expect((await client.expect('header', 'basic.ack')).u64()).toBe(1);
});

test('a client with small frames gets small frames', async () => {
  const client = await RawClient.open(port, { frameMax: 4096 });
  await client.send(declare(1, 'small', EXCLUSIVE)).expect('queue.declare-ok');
  client.send(publish(1, 'small', Buffer.alloc(4089), { step: 4088 }), consume(1, 'small', '', 8));
  expect((await client.expect('basic.deliver', 'header', 'body')).remaining).toBe(4088);
  expect((await client.expect('body')).remaining).toBe(1);
});

test('only a client that understands it is told that its queue has gone', async () => {
  const told = await RawClient.open(port, { capabilities: ['consumer_cancel_notify'] });
  const untold = await RawClient.open(port);
  await told.send(declare(1, 'doomed'), consume(1, '', 'one')).expect('queue.declare-ok', 'basic.consume-ok');
  await untold.send(consume(1, 'doomed', 'two')).expect('basic.consume-ok');
  await untold.send(method(1, naming(Method.queueDelete, 'doomed').u8(0))).expect('queue.delete-ok');
  expect((await told.expect('basic.cancel')).shortText()).toBe('one');
  await untold.sync();
});

describe('transactions', () => {
  async function transactional(queue: string) {
    const client = await RawClient.open(port);
    client.send(declare(1, queue, EXCLUSIVE), bare(1, Method.txSelect));
    await client.expect('queue.declare-ok', 'tx.select-ok');
    return client;
  }
  const commit = bare(1, Method.txCommit);
  const rollback = bare(1, Method.txRollback);

  test('publishes wait for the commit, and a rollback drops them', async () => {
    const client = await transactional('tx-publish');
    client.send(publish(1, 'tx-publish', 'dropped'), rollback, publish(1, 'tx-publish', 'kept'), get(1, ''));
    await client.expect('tx.rollback-ok', 'basic.get-empty');
    await client.send(commit, get(1, ''), get(1, '')).expect('tx.commit-ok');
    expect(await client.message('basic.get-ok')).toBe('kept');
    await client.expect('basic.get-empty');
  });

  test('an ack counts once it is committed', async () => {
    const client = await transactional('tx-ack');
    client.send(publish(1, 'tx-ack', 'a'), publish(1, 'tx-ack', 'b'), commit, get(1, '', 0), get(1, '', 0));
    await client.expect('tx.commit-ok', 'basic.get-ok', 'header', 'body', 'basic.get-ok', 'header', 'body');
    client.send(ack(1, 2, 1), rollback, ack(1, 1), commit, ack(1, 2), close(1));
    await client.expect('tx.rollback-ok', 'tx.commit-ok', 'channel.close-ok');
    await client.send(openChannel(2), consume(2, 'tx-ack', '', 8)).expect('channel.open-ok');
    expect(await client.message('basic.deliver')).toBe('b');
  });

  test('a return comes with the commit, and a missing exchange before it', async () => {
    const client = await transactional('tx-return');
    await client.send(publish(1, 'nowhere', 'a', { flags: 1 })).sync();
    await client.send(commit).expect('basic.return', 'header', 'body', 'tx.commit-ok');
    expect(await client.send(publish(1, '', 'a', { exchange: 'missing' })).closed('channel')).toMatch(
      /^404 /,
    );
  });

  test('they exclude confirms', async () => {
    const client = await transactional('tx-confirm');
    expect(await client.send(flagged(1, Method.confirmSelect)).closed('channel')).toMatch(
      /^406 .*from tx to confirm/,
    );
    await client
      .send(openChannel(2), flagged(2, Method.confirmSelect, 1), bare(2, Method.txSelect))
      .expect('channel.open-ok');
    expect(await client.closed('channel')).toMatch(/^406 .*from confirm to tx/);
  });
});
