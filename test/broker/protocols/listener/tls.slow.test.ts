import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { connect as connectTls } from 'node:tls';
import amqplib from 'amqplib';
import rhea from 'rhea';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { loadCertificates } from '../../../../broker/protocols/listener/index.ts';
import { HEADER } from '../amqp091/raw-client.ts';
import { startScriptedBroker } from '../amqp091/scripted-broker.ts';
import { connectRhea, openReceiver, openSender, startRhea } from '../amqp10/clients.ts';
import { startTestBrokers } from '../../../support/brokers.ts';
import { newAuthority, writePems } from './certificates.ts';
import { connectAmqplib } from '../../../support/clients.ts';
import { ADMIN, addUser, call, opens, startOverWebSocket } from './clients.ts';

const directory = mkdtempSync(join(tmpdir(), 'oigy-test-'));
afterAll(() => rmSync(directory, { recursive: true }));
const authority = await newAuthority();
const stranger = await newAuthority();
const { ca } = authority;
const files = writePems(directory, { ...(await authority.issue('broker')), ca });
const admin = { username: 'admin', password: 'secret' };
let a;
let b;

beforeAll(async () => {
  [a, b] = await startTestBrokers(2, { amqps: '0', https: '0', ...files, ...ADMIN });
  await addUser(a, 'pump', 'unused');
});

const trust = { ca, servername: 'localhost' };
const overTls = (broker, more) => ({ transport: 'tls', port: broker.amqpsPort, ...trust, ...more });

function external091(broker, identity) {
  const credentials = amqplib.credentials.external();
  return connectAmqplib(`amqps://127.0.0.1:${broker.amqpsPort}`, { ...trust, ...identity, credentials });
}

function external10(broker, identity) {
  const sasl_mechanisms = rhea.sasl.client_mechanisms();
  sasl_mechanisms.enable_external();
  return startRhea(
    broker,
    overTls(broker, { username: undefined, password: undefined, sasl_mechanisms, ...identity }),
  );
}

test('both protocols share the TLS port, and large messages cross it whole', async () => {
  const connection = await connectAmqplib(`amqps://admin:secret@127.0.0.1:${a.amqpsPort}`, trust);
  const channel = await connection.createConfirmChannel();
  await channel.assertQueue('large');
  const body = Buffer.alloc(3_000_000, 'oigy');
  channel.sendToQueue('large', body);
  await channel.waitForConfirms();
  const receiver = await openReceiver(await connectRhea(b, overTls(b, admin)), '/queues/large');
  expect((await receiver.take()).message.body.content.equals(body)).toBe(true);
});

test('HTTPS serves the API and WebSockets', async () => {
  const url = `https://127.0.0.1:${a.httpsPort}`;
  expect((await call(`${url}/api/users`, trust)).text).toContain('"pump"');
  expect((await call(`${url}/api/users`, { ...trust, auth: 'admin:wrong' })).status).toBe(401);
  expect(await opens(startOverWebSocket(url, admin, trust))).toBe(true);
});

test("a certificate logs in as its common name's user, on both protocols and any broker", async () => {
  const identity = await authority.issue('pump');
  const channel = await (await external091(b, identity)).createConfirmChannel();
  channel.on('error', () => {});
  await channel.assertQueue('signed');
  channel.sendToQueue('signed', Buffer.from('1'), { userId: 'pump' });
  await channel.waitForConfirms();
  channel.sendToQueue('signed', Buffer.from('2'), { userId: 'admin' });
  await expect(channel.checkQueue('signed')).rejects.toThrow(/pump/);

  const sender = await openSender(external10(b, identity), '/queues/signed');
  expect(await sender.post({ body: 3, user_id: 'pump' })).toBe('accepted');
});

test.each([
  ['is missing', async () => ({})],
  ['names no user', () => authority.issue('nobody')],
  ['names guest', () => authority.issue('guest')],
  ['has two names', () => authority.issue(['pump', 'admin'])],
  ['is from another authority of the same name', () => stranger.issue('pump')],
  ['has expired', () => authority.issue('pump', { notBeforeDate: new Date(0), notAfterDate: new Date(1e9) })],
])('a certificate that %s is no login', async (_, make) => {
  const identity = await make();
  const over10 = opens(external10(a, identity));
  await expect(external091(b, identity)).rejects.toThrow(/mechanism EXTERNAL/);
  expect(await over10).toBe(false);
});

test('a password works beside a certificate that is no login', async () => {
  const identity = await stranger.issue('pump');
  expect(await opens(startRhea(a, overTls(a, { ...admin, ...identity })))).toBe(true);
});

test.each([
  ['a trusted certificate', () => authority.issue('pump'), true],
  ['an untrusted one', () => stranger.issue('pump'), false],
  ['none', async () => ({}), false],
])('a resumed session that had %s is offered EXTERNAL as the first was', async (_, make, offered) => {
  let session;
  const greeting = async (options) => {
    const socket = connectTls({ host: '127.0.0.1', port: a.amqpsPort, ...trust, ...options });
    socket.on('session', (ticket) => (session = ticket)).write(HEADER);
    const [start] = await once(socket, 'data');
    const reused = socket.isSessionReused();
    socket.destroy();
    return [reused, start.includes('EXTERNAL')];
  };
  expect(await greeting(await make())).toEqual([false, offered]);
  expect(await greeting({ session })).toEqual([true, offered]);
});

test('a plain client on the TLS port is dropped, and the port goes on', async () => {
  await expect(amqplib.connect(`amqp://admin:secret@127.0.0.1:${a.amqpsPort}`)).rejects.toThrow(
    /closed|ECONNRESET/,
  );
  expect(await opens(startRhea(a, overTls(a, admin)))).toBe(true);
});

test('only a client of the plain port is told of the other plain ports', async () => {
  const listOf = async (connection) =>
    (await opens(connection)) && connection.properties['failover-server-list'];
  expect(await listOf(startRhea(a, admin))).toEqual([{ 'network-host': '127.0.0.1', port: b.amqpPort }]);
  expect(await listOf(startRhea(a, { ...admin, hostname: '192.0.2.7' }))).toBeUndefined();
  expect(await listOf(startRhea(a, overTls(a, admin)))).toBeUndefined();
  expect(await listOf(startOverWebSocket(a.httpUrl, admin))).toBeUndefined();
});

test('a handshake that is begun and not finished ends in time, and one that is finished does not', async () => {
  const { options, clock } = await startScriptedBroker();
  const paths = { cert: files['tls-cert'], key: files['tls-key'], ca: undefined };
  const certificates = await loadCertificates(paths, options.runtime, 100);
  onTestFinished(() => certificates.stop());
  const echo = certificates.secure({ asksForCertificate: false }, (socket) => void socket.pipe(socket));
  const server = createServer(echo);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const address = { host: '127.0.0.1', port: server.address().port };

  const finished = connectTls({ ...address, ...trust });
  finished.write('first');
  await once(finished, 'data');
  const slow = connect(address).resume();
  // It is reset if the time is up before the server has read its bytes.
  slow.on('error', () => {});
  slow.write(Buffer.from([0x16, 3, 1, 1, 0, 1]));
  // The other is the one that looks for new files.
  await expect.poll(() => clock.timers.size).toBe(2);
  clock.advance(10_000);
  await expect.poll(() => slow.closed).toBe(true);
  finished.end('second');
  expect(String(await once(finished, 'data'))).toBe('second');
});
