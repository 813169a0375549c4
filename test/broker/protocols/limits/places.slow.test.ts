/** Who gets a place on a full port. The clock stands still, so no time-out can make the room. */
import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { ApiServer } from '../../../../app/http/server/index.ts';
import { shareDescriptors } from '../../../../app/resources/descriptors.ts';
import { realClock, realRandom, silentLog } from '../../../../runtime/index.ts';
import { newIdentity, startLibp2pTransport } from '../../../../topology/index.ts';
import { HEALTH, openSocket, openSockets } from './sockets.ts';

function stillRuntime() {
  const clock = { ...realClock, nowMs: 0, now: () => clock.nowMs };
  return { clock, random: realRandom, log: silentLog };
}

test('the ports together leave descriptors over, and have the limits that the manual states', () => {
  for (const descriptors of [256, 1024, 4096, 12_000, 17_000])
    for (const hasTls of [false, true]) {
      const sockets = Object.values(shareDescriptors(descriptors, hasTls)).reduce((sum, each) => sum + each);
      expect(sockets).toBeLessThanOrEqual(descriptors - 128);
    }
  expect(shareDescriptors(1024, false)).toEqual({
    amqp: 689,
    refusals: 21,
    http: 83,
    tlsHandshakes: 0,
    links: 101,
  });
  expect(shareDescriptors(12_916, false).amqp).toBe(10_000);
  expect(shareDescriptors(17_012, true)).toEqual(shareDescriptors(Infinity, true));
});

async function serveHttp(mostConnections: number) {
  const runtime = stillRuntime();
  const logins: (() => void)[] = [];
  const core = { login: () => new Promise((resolve) => logins.push(() => resolve({}))) };
  const api = { core, health: () => ({ status: 'ok' }), routes: [] };
  const apiServer = new ApiServer(runtime, mostConnections);
  apiServer.serve(api);
  const server = createServer(apiServer.accept);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    apiServer.stop();
  });
  return { port: server.address().port, clock: runtime.clock, logins };
}
const SLOW = 'GET /api/x HTTP/1.1\r\nhost: localhost\r\nauthorization: Basic YTpi\r\n\r\n';

test('a full HTTP port names its limit, then drops an idle connection and not one that awaits an answer', async () => {
  const { port, clock, logins } = await serveHttp(2);
  const busy = await openSocket(port);
  busy.write(SLOW);
  await expect.poll(() => logins.length).toBe(1);
  const idle = await openSocket(port);
  const early = await openSocket(port);
  await expect.poll(() => early.heard).toMatch(/^HTTP\/1.1 503 .*the limit of 2 connections/s);
  clock.nowMs += 1000;
  const late = await openSocket(port);
  late.write(HEALTH);
  logins[0]();
  await expect.poll(() => [late.heard, busy.heard].map((text) => text.slice(9, 12))).toEqual(['200', '404']);
  await expect.poll(() => idle.closed).toBe(true);
  expect(idle.heard).toBe('');
});

test('requests that are sent without waiting for answers are bounded', async () => {
  const { port, logins } = await serveHttp(2);
  const client = await openSocket(port);
  client.write(SLOW.repeat(130));
  await expect.poll(() => logins.length).toBe(128);
  for (const finish of logins) finish();
  await expect.poll(() => client.heard).toContain('the limit of 128 unanswered requests');
});

test('silent sockets on the link port make way for a broker', async () => {
  const runtime = stillRuntime();
  const start = async () => {
    const options = { runtime, identity: await newIdentity(), maxSockets: 20 };
    const transport = await startLibp2pTransport(options);
    onTestFinished(() => transport.stop());
    return transport;
  };
  const [host, guest] = [await start(), await start()];
  await host.listen({ host: '127.0.0.1', port: 0 });
  host.accepted.on((connection) => connection.attach({ onData() {}, onDrain() {}, onClose() {} }));
  const silent = await openSockets(Number(host.addresses[0].split(':')[1]), 6);
  await expect.poll(() => silent.filter(({ closed }) => closed).length).toBeGreaterThanOrEqual(2);
  runtime.clock.nowMs += 1000;
  const dialled = await new Promise((resolve) => guest.dial(host.addresses[0], resolve));
  expect(dialled).toMatchObject({ peer: host.id });
});
