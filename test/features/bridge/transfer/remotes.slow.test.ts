/** Bridges to brokers that want TLS or fall silent, and bridges whose ends change. */
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { connect, createServer, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import rhea from 'rhea';
import { beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { openTarget } from '../../../../features/bridge/transfer/amqp10.ts';
import { newAuthority, writePems } from '../../../broker/protocols/listener/certificates.ts';
import { channelTo } from '../../../support/clients.ts';
import { apiOf, fill } from '../../../support/api.ts';
import { startTestBrokers, type TestBroker } from '../../../support/brokers.ts';
import { reader } from '../support/tools.ts';

const [authority, stranger] = await Promise.all([newAuthority(), newAuthority()]);
let edge: TestBroker;
let centre: TestBroker;

beforeAll(async () => {
  const directory = mkdtempSync(join(tmpdir(), 'oigy-test-'));
  const files = writePems(directory, await authority.issue('centre'));
  [[edge], [centre]] = await Promise.all([
    startTestBrokers(1),
    startTestBrokers(1, { amqps: '0', ...files }),
  ]);
  return () => rmSync(directory, { recursive: true });
});

async function bridge(name: string, body: object) {
  const path = `bridges/%2F/${name}`;
  await apiOf(edge).put(path, body);
  return { row: () => apiOf(edge).get(path), remove: () => apiOf(edge).delete(path) };
}

const bodiesIn = async (broker: TestBroker, queue: string) => (await reader(broker, queue)).bodies;

describe.each(['0-9-1', '1.0'])('over AMQP %s and TLS', (protocol) => {
  const queue = `secure-${protocol}`;
  const to = (host: string, ca?: string) => ({
    source: { queue },
    target: { url: `amqps://guest:guest@${host}:${centre.amqpsPort}`, protocol, ca, queue },
  });

  test('it trusts the given authority, and only for the name in the certificate', async () => {
    const bodies = await bodiesIn(centre, queue);
    const waiting = async (body: object, reason: RegExp) => {
      const { row } = await bridge(queue, body);
      await expect.poll(row).toMatchObject({ state: 'waiting', reason: expect.stringMatching(reason) });
    };
    await waiting(to('localhost'), /certificate/);
    await fill(await channelTo(edge.amqpUrl), queue, ['secret']);
    await waiting(to('127.0.0.1', authority.ca), /does not match/);
    await waiting(to('localhost', stranger.ca), /signature|verify/);
    expect(bodies()).toEqual([]);
    const { remove } = await bridge(queue, to('localhost', authority.ca));
    await expect.poll(bodies).toEqual(['secret']);
    await remove();
  });
});

test('a source queue that is deleted here is declared again', async () => {
  const bodies = await bodiesIn(centre, 'again');
  const ends = { source: { queue: 'again' }, target: { url: centre.amqpUrl, queue: 'again' } };
  const { row, remove } = await bridge('again', ends);
  await expect.poll(row).toMatchObject({ state: 'running' });
  const channel = await channelTo(edge.amqpUrl);
  await channel.deleteQueue('again');
  await expect.poll(async () => (await apiOf(edge).call('GET', 'queues/%2F/again')).status).toBe(200);
  await fill(channel, 'again', ['back']);
  await expect.poll(bodies).toEqual(['back']);
  await remove();
});

test('a key that a bridge no longer names is unbound on the other broker', async () => {
  const keyed = (routing_key: string[]) => ({
    source: { url: centre.amqpUrl, exchange: 'amq.topic', routing_key },
    target: { queue: 'keyed' },
  });
  const bound = async () =>
    (await apiOf(centre).get('bindings'))
      .filter(({ source }) => source === 'amq.topic')
      .map(({ routing_key }) => routing_key)
      .sort();
  await bridge('keyed', keyed(['a', 'b']));
  await expect.poll(bound).toEqual(['a', 'b']);
  await bridge('keyed', keyed(['b', 'c']));
  await expect.poll(bound).toEqual(['b', 'c']);
  const { remove } = await bridge('keyed', keyed(['a']));
  await expect.poll(bound).toEqual(['a']);
  await remove();
});

describe('when a broker of AMQP 1.0 falls silent', () => {
  async function silenced() {
    await (await channelTo(centre.amqpUrl)).assertQueue('silent');
    const sockets: Socket[] = [];
    const server = createServer({ allowHalfOpen: true }, (near) => {
      const far = connect(centre.amqpPort, '127.0.0.1');
      sockets.push(near, far);
      for (const socket of sockets) socket.on('error', () => {});
      near.pipe(far).pipe(near);
    }).listen(0, '127.0.0.1');
    await once(server, 'listening');
    onTestFinished(() => {
      vi.restoreAllMocks();
      for (const socket of sockets) socket.destroy();
      server.close();
    });
    const created = vi.spyOn(rhea, 'create_container');
    const connections = [];
    const closers: (() => void)[] = [];
    const attempt = { window: 1, fail: () => {}, onEnd: (close) => closers.push(close) };
    const remote = {
      name: 'silent',
      url: `amqp://127.0.0.1:${server.address().port}`,
      protocol: '1.0',
    } as const;
    const opened = openTarget(remote, { queue: 'silent', routingKeys: [] }, attempt);
    created.mock.results[0].value.on('connection_open', ({ connection }) => connections.push(connection));
    await opened;
    for (const socket of sockets) socket.unpipe();
    return { connection: connections[0], end: () => closers.forEach((close) => close()) };
  }

  test('ending the attempt leaves no timer to keep the process alive', async () => {
    const { connection, end } = await silenced();
    expect(connection.heartbeat_in).toBeDefined();
    end();
    await expect.poll(() => connection.socket.closed).toBe(true);
    expect([connection.heartbeat_in, connection.heartbeat_out]).toEqual([undefined, undefined]);
  });
});
