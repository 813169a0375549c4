import { randomBytes, X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { connect, createServer } from 'node:tls';
import { expect, onTestFinished, test, vi } from 'vitest';
import { afterShutOuts, MOST_SECRETS, newAuthority } from '../../../app/authority/authority.ts';
import { hostsOf } from '../../../app/authority/hosts.ts';
import { OwnCertificate } from '../../../app/authority/index.ts';
import { perform } from '../../../app/authority/issue.ts';
import { settingsFromOptions } from '../../../app/settings/index.ts';
import { realClock, Signal, silentLog } from '../../../runtime/index.ts';
import { newKeyring, rotated } from '../../../topology/keys/keyring.ts';
import { temporaryDirectory } from '../../support/directory.ts';

const ring = newKeyring(randomBytes(32));
const shutOut = (before) => rotated(before, randomBytes(32), ['a'], true);
const hostWith = (name, ...addresses) => ({ name, addresses: addresses.map((address) => ({ address })) });

/** What a client that trusts the authority of that secret says of the certificate. */
async function verdictOn(pem, secret) {
  const server = createServer({ cert: pem, key: pem }, (socket) => socket.on('error', () => {}).end());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const ca = await perform({ kind: 'root', secret });
  const socket = connect({ host: '127.0.0.1', port: server.address().port, ca, rejectUnauthorized: false });
  await once(socket, 'secureConnect');
  socket.destroy();
  server.close();
  return socket.authorized;
}

test('a client may trust the authority in force or any of the five before it', async () => {
  let keys = ring;
  const all = [newAuthority(keys)];
  for (let count = 0; count < MOST_SECRETS; count++)
    all.push(afterShutOuts(all.at(-1), (keys = shutOut(keys))));
  const order = { kind: 'broker', name: 'a', hosts: ['127.0.0.1'], end: new Date('2200-01-01') };
  const pem = await perform({ ...order, secrets: all.at(-1).secrets });
  const verdicts = await Promise.all(all.map(({ secrets }) => verdictOn(pem, secrets[0])));
  expect(verdicts).toEqual([false, true, true, true, true, true, true]);
  // What a thief can issue.
  expect(
    await verdictOn(await perform({ ...order, secrets: all.at(-2).secrets }), all.at(-1).secrets[0]),
  ).toBe(false);
});

test.each([
  [
    { name: 'Pump' },
    hostWith('box.example', '10.0.0.2'),
    '10.0.0.2 box box.example box.local pump pump.local',
  ],
  [{ name: 'pump house #3' }, hostWith('(none)', 'FD00:0::2'), 'fd00::2'],
  [{ name: '*.example' }, hostWith(''), ''],
  [
    { name: 'münster', amqps: '[::]', https: '192.0.2.1' },
    hostWith(''),
    '192.0.2.1 xn--mnster-3ya xn--mnster-3ya.local',
  ],
  [
    { name: '?', advertise: 'nat.example:1', tlsNames: '*.Plant.example. [::ffff:10.0.0.9]' },
    hostWith(''),
    '*.plant.example 10.0.0.9 nat.example',
  ],
])('the hosts of a certificate (%#)', (options, host, expected) => {
  const hosts = hostsOf(settingsFromOptions(options), host);
  expect(hosts).toEqual(['127.0.0.1', '::1', 'localhost', ...expected.split(' ').filter(Boolean)].sort());
});

/** `look` does what the passing of some seconds would. */
async function startOwnCertificate(data, authority = newAuthority(ring)) {
  const timers = [];
  const clock = { ...realClock, after: (_, run) => (timers.push(run), { cancel() {} }) };
  const host = { current: hostWith('box', '10.0.0.1'), changed: new Signal() };
  const own = await OwnCertificate.start({
    runtime: { clock, log: silentLog },
    settings: settingsFromOptions({ name: '#1, "odd" = name', data }),
    host,
    authority: { get: () => authority, heardFromOthers() {}, changed: new Signal() },
  });
  onTestFinished(() => own.stop());
  return {
    own,
    host,
    authority,
    look: () => timers.pop()(),
    certificate: () => new X509Certificate(own.pem),
  };
}

test('the certificate follows the host, also where it cannot be saved, and is otherwise kept', async () => {
  const data = temporaryDirectory();
  const first = await startOwnCertificate(data);
  await first.own.stop();
  const { own, host, certificate } = await startOwnCertificate(data, first.authority);
  expect(own.pem).toBe(first.own.pem);

  mkdirSync(join(data, 'certificate.pem.new'));
  host.current = hostWith('renamed', 'fd00::7');
  host.changed.emit();
  await expect.poll(() => certificate().checkIP('fd00::7')).toBeDefined();
  expect([certificate().checkHost('renamed.local'), certificate().checkIP('10.0.0.1')]).toEqual([
    'renamed.local',
    undefined,
  ]);
});

test("whatever the broker's clock says, clients with the right time or none accept its certificate", async () => {
  vi.useFakeTimers({ toFake: ['Date'], now: 60_000 });
  onTestFinished(() => void vi.useRealTimers());
  const { own, authority, look, certificate } = await startOwnCertificate(temporaryDirectory());
  const years = () =>
    [certificate().validFrom, certificate().validTo].map((date) => new Date(date).getUTCFullYear());
  expect(years()).toEqual([1970, 9999]);

  for (const [now, end] of [
    ['2030-06-01', 2040],
    ['2031-07-01', 2041],
    ['2099-06-01', 2109],
    ['2030-06-01', 2040],
    ['2001-01-01', 9999],
  ]) {
    vi.setSystemTime(now);
    const changed = new Promise((resolve) => own.changed.on(resolve));
    look();
    await changed;
    expect(years()).toEqual([1970, end]);
    expect(await verdictOn(own.pem, authority.secrets[0])).toBe(true);
  }
});
