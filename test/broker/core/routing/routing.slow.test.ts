import { beforeAll, describe, expect, test } from 'vitest';
import { startTestBrokers } from '../../../support/brokers.ts';
import { channelTo, freshName, outcome } from '../../../support/clients.ts';

describe.each([1, 3])('routing with %i brokers', (count) => {
  let declaring: string;
  let publishing: string;
  let reading: string;

  beforeAll(async () => {
    const brokers = await startTestBrokers(count);
    [declaring, publishing, reading] = [0, 1, 2].map((index) => brokers[index % count].amqpUrl);
  });

  async function setUp(...kinds: string[]) {
    const [admin, publisher, reader] = await Promise.all([declaring, publishing, reading].map(channelTo));
    const exchanges = kinds.map(freshName);
    for (const [index, kind] of kinds.entries()) await admin.assertExchange(exchanges[index], kind);
    const { queue } = await admin.assertQueue(freshName());
    const received = async () => {
      const keys = [];
      for (let next; (next = await reader.get(queue, { noAck: true })); ) keys.push(next.fields.routingKey);
      return keys;
    };
    return { admin, publisher, reader, exchanges, queue, received };
  }

  test('a bind and an unbind govern the very next publish', async () => {
    const { admin, publisher, queue, received } = await setUp();
    const keys = Array.from({ length: 20 }, freshName);
    for (const key of keys) {
      await admin.bindQueue(queue, 'amq.direct', key);
      await publisher.send('amq.direct', key);
      await admin.unbindQueue(queue, 'amq.direct', key);
      await publisher.send('amq.direct', key);
    }
    expect(await received()).toEqual(keys);
  });

  test('a message reaches a queue once through cycles and several bindings', async () => {
    const { admin, publisher, exchanges, queue, received } = await setUp('topic', 'fanout');
    const [topic, fanout] = exchanges;
    await admin.bindExchange(fanout, topic, 'a.#');
    await admin.bindExchange(topic, fanout, '');
    await admin.bindExchange(topic, topic, '#');
    await admin.bindQueue(queue, topic, '*.b');
    await admin.bindQueue(queue, fanout, '');
    for (const key of ['a.b', 'a.c', 'c.b', 'c.c']) await publisher.send(topic, key);
    expect(await received()).toEqual(['a.b', 'a.c', 'c.b']);
  });

  test('a headers binding is the same in any order of its arguments', async () => {
    const { admin, publisher, exchanges, queue, received } = await setUp('headers');
    await admin.bindQueue(queue, exchanges[0], '', { a: 1, b: 'x' });
    await publisher.send(exchanges[0], 'both', { headers: { b: 'x', a: { '!': 'long', value: 1 } } });
    await publisher.send(exchanges[0], 'one', { headers: { a: 1 } });
    await admin.unbindQueue(queue, exchanges[0], '', { b: 'x', a: 1 });
    await publisher.send(exchanges[0], 'late', { headers: { a: 1, b: 'x' } });
    expect(await received()).toEqual(['both']);
  });

  test('an alternate exchange gets only what no binding takes', async () => {
    const { admin, publisher, queue, received } = await setUp();
    const [main, alternate] = [freshName(), freshName()];
    await admin.assertExchange(main, 'direct', { alternateExchange: alternate });
    await publisher.send(main, 'before the alternate exists');
    await admin.assertExchange(alternate, 'fanout', { internal: true, alternateExchange: main });
    await publisher.send(main, 'around the cycle');
    await admin.bindQueue(queue, alternate, '');
    await admin.bindExchange('amq.direct', main, 'taken');
    await publisher.send(main, 'taken');
    await publisher.send(main, 'left');
    expect(await received()).toEqual(['left']);
    expect(await outcome(publishing, (channel) => channel.send(alternate, ''))).toBe(
      `403 ACCESS_REFUSED - cannot publish to internal exchange '${alternate}' in vhost '/'`,
    );
  });

  test('CC and BCC add routing keys, and consumers see only CC', async () => {
    const { admin, publisher, reader, queue } = await setUp();
    const { queue: blind } = await admin.assertQueue(freshName());
    await publisher.send('', 'nowhere', { CC: [queue, queue], BCC: [blind], messageId: 'm' });
    for (const name of [queue, blind]) {
      const { properties, fields } = await reader.get(name, { noAck: true });
      expect([properties.headers, properties.messageId]).toEqual([{ CC: [queue, queue] }, 'm']);
      expect(fields).toMatchObject({ routingKey: 'nowhere', messageCount: 0 });
    }
    expect(await outcome(publishing, (channel) => channel.send('', queue, { headers: { CC: 'q' } }))).toBe(
      '406 PRECONDITION_FAILED - invalid message: {unacceptable_type_in_header,"CC",longstr}',
    );
  });

  test('a name that was just missed works as soon as it is declared', async () => {
    const { admin, publisher } = await setUp();
    const name = freshName();
    const returned = [];
    publisher.on('return', ({ fields }) => returned.push(fields.routingKey));
    await publisher.send('', name, { mandatory: true });
    expect(await outcome(publishing, (channel) => channel.send(name, ''))).toBe(
      `404 NOT_FOUND - no exchange '${name}' in vhost '/'`,
    );
    await admin.assertQueue(name);
    await admin.assertExchange(name, 'fanout');
    await admin.bindQueue(name, name, '');
    await publisher.send('', name, { mandatory: true });
    await publisher.send(name, '', { mandatory: true });
    expect([returned, await admin.count(name)]).toEqual([[name], 2]);
  });

  test('a fresh reply queue is found, even amid unroutable messages', async () => {
    const { admin, publisher } = await setUp();
    for (let round = 0; round < 10; round++) {
      await Promise.all(Array.from({ length: 20 }, () => publisher.send('', freshName())));
      const { queue } = await admin.assertQueue('', { exclusive: true });
      await publisher.send('', queue);
      expect(await admin.count(queue)).toBe(1);
    }
  });

  test("a deleted name's bindings don't come back with the name", async () => {
    const { admin, publisher, exchanges, queue, received } = await setUp('fanout');
    await admin.bindQueue(queue, exchanges[0], 'old');
    await admin.bindQueue(queue, 'amq.direct', queue);
    await publisher.deleteExchange(exchanges[0]);
    await publisher.assertExchange(exchanges[0], 'direct');
    await admin.send(exchanges[0], 'old');
    expect(await received()).toEqual([]);
    await publisher.deleteQueue(queue);
    await admin.assertQueue(queue);
    await admin.bindQueue(queue, exchanges[0], 'new');
    await publisher.send('amq.direct', queue);
    for (const key of ['old', 'new']) await publisher.send(exchanges[0], key);
    expect(await received()).toEqual(['new']);
  });
});
