import { expect, test } from 'vitest';
import { Method } from '../../../../broker/protocols/amqp091/methods.ts';
import { bare, contentHeader, frame, method, naming, openChannel, publish, RawClient } from './raw-client.ts';
import { startScriptedBroker } from './scripted-broker.ts';

const MIB = 1024 * 1024;

test('a transaction has a size limit, which a rollback frees', async () => {
  const client = await RawClient.open((await startScriptedBroker()).port);
  const large = Array(40).fill(publish(1, 'q', Buffer.alloc(MIB)));
  client.send(bare(1, Method.txSelect), ...large, bare(1, Method.txRollback), ...large);
  await client.expect('tx.select-ok', 'tx.rollback-ok');
  await client.sync();
  expect(await client.send(...large).closed('channel')).toMatch(
    /^406 .*transactions .* limit of 67108864 bytes/,
  );
});

test('so have the bodies that a connection has begun', async () => {
  const client = await RawClient.open((await startScriptedBroker()).port);
  for (let channel = 2; channel <= 10; channel++) {
    const begin = method(channel, naming(Method.basicPublish, '', 'q').u8(0));
    client.send(
      openChannel(channel),
      begin,
      contentHeader(channel, 16 * MIB),
      frame(3, channel, Buffer.alloc(1)),
    );
    await client.expect('channel.open-ok');
  }
  expect(await client.closed('connection')).toMatch(/^506 .*unfinished messages/);
});
