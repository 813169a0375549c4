/** TLS and the resource limits as an operator meets them: settings, files and signals of a real process. */
import { once } from 'node:events';
import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'node:tls';
import { expect, test } from 'vitest';
import { newAuthority, writePems } from '../broker/protocols/listener/certificates.ts';
import { connectAmqplib } from '../support/clients.ts';
import { temporaryDirectory } from '../support/directory.ts';
import { launch, oigy } from '../support/program.ts';

const authority = await newAuthority();
const { ca } = authority;
const [first, second] = [await authority.issue('first'), await authority.issue('second')];
const FREE_PORTS = ['--amqp', '0', '--http', '0', '--listen', '0'];
const flagsOf = (settings) =>
  Object.entries(settings).flatMap(([name, value]) => [`--${name}`, `${value as string}`]);
const portOf = (address) => Number(address.split(':')[1]);

async function start(words, environment = {}) {
  const { child, output } = oigy(['start', ...FREE_PORTS, ...words], environment);
  const logged = (text) =>
    output.stdout
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line))
      .filter(({ msg }) => msg === text);
  await expect.poll(() => output.stderr || logged('ready').length).toBe(1);
  return { child, logged, ...logged('ready')[0] };
}

async function nameAt(address) {
  const socket = connect({ host: '127.0.0.1', port: portOf(address), servername: 'localhost', ca });
  await once(socket, 'secureConnect');
  const { CN } = socket.getPeerCertificate().subject;
  socket.destroy();
  return CN;
}

test('new files and SIGHUP change the certificate, bad files do not, and connections stay', async () => {
  const directory = temporaryDirectory();
  const files = writePems(directory, first);
  const broker = await start(flagsOf({ amqps: 0, https: 0, ...files }));
  const names = () => Promise.all([nameAt(broker.amqps), nameAt(broker.https)]);
  const connection = await connectAmqplib(`amqps://${broker.amqps}`, { ca, servername: 'localhost' });
  const channel = await connection.createChannel();
  expect(await names()).toEqual(['first', 'first']);

  writeFileSync(join(directory, 'draft'), second.cert);
  renameSync(join(directory, 'draft'), files['tls-cert']);
  await expect
    .poll(() => broker.logged('keeping the old TLS certificate'))
    .toMatchObject([{ level: 'error', reason: expect.stringContaining('is not the key of') }]);
  expect(await names()).toEqual(['first', 'first']);

  writeFileSync(files['tls-key'], second.key);
  await expect.poll(names).toEqual(['second', 'second']);

  await expect.poll(() => broker.logged('reloaded the TLS certificate')).not.toEqual([]);
  const reloads = broker.logged('reloaded the TLS certificate').length;
  broker.child.kill('SIGHUP');
  await expect.poll(() => broker.logged('reloaded the TLS certificate').length).toBeGreaterThan(reloads);
  expect(await channel.assertQueue('still')).toMatchObject({ queue: 'still' });
  broker.child.kill('SIGTERM');
  expect(await once(broker.child, 'exit')).toEqual([0, null]);
});

test('commands and fetch reach a broker over HTTPS, and commands trust no other', async () => {
  const directory = temporaryDirectory();
  const files = writePems(directory, { ...first, ca });
  const config = join(directory, 'oigy.toml');
  writeFileSync(config, 'https = 0\ntls-cert = "cert.pem"\ntls_key = "key.pem"\n');
  const broker = await start(['--config', config], { OIGY_AMQPS: '0', OIGY_TLS_CA: files['tls-ca'] });
  const byName = `localhost:${portOf(broker.https)}`;
  const forget = async (...words) => (await oigy(['forget', 'nobody', ...words]).ended).stderr;
  const answered = /^oigy: there is no .*nobody\n$/;

  expect(await forget('--https', byName, '--tls-ca', files['tls-ca'])).toMatch(answered);
  expect(await forget('--https', broker.https, '--config', config)).toMatch(answered);
  expect(await forget('--http', broker.http, '--config', config)).toMatch(answered);
  expect(await forget('--https', byName)).toMatch(
    /^oigy: the certificate of .* is not trusted.*--tls-ca.*\n$/,
  );
  expect(await forget('--https', broker.https, '--tls-ca', files['tls-ca'])).toContain('ALTNAME');
  expect(await forget('--https', broker.http)).toMatch(/^oigy: no HTTP API answers.*check --https\n$/);
  const other = writePems(temporaryDirectory(), second);
  const pinned = oigy(['drain', '--https', byName], { OIGY_TLS_CERT: other['tls-cert'] });
  expect((await pinned.ended).stderr).toContain('is not the one in tls-cert');

  // Over AMQPS, at the port that the API names.
  const publish = async (words, environment = {}) =>
    (await oigy(['publish', 'nobody', 'hi', ...words], environment).ended).stderr;
  expect(await publish(['--https', broker.https, '--config', config])).toContain('no queue nobody');
  const amqps = ['--amqps', `localhost:${portOf(broker.amqps)}`];
  expect(await publish([...amqps, '--tls-ca', files['tls-ca']])).toContain('no queue nobody');
  expect(await publish(amqps, { OIGY_TLS_CERT: other['tls-cert'] })).toMatch(/can't connect .*certificate/);

  const script = `fetch('https://${byName}/api/health').then((answer) => console.log(answer.status))`;
  const fetching = launch([process.execPath, '-e', script], { NODE_EXTRA_CA_CERTS: files['tls-ca'] });
  expect((await fetching.ended).stdout).toMatch('200');
});

const locked = await authority.issue('locked', { passphrase: 'hidden' });

test.each([
  [{}, { 'tls-cert': 'absent.pem' }, /--tls-cert .*absent.pem is missing/],
  [{}, { 'tls-key': '.' }, /--tls-key .* can't be read \(it is not a file\)/],
  [{ key: second.key }, {}, /--tls-key .* is not the key of the first certificate in .*cert.pem/],
  [{ cert: first.key }, {}, /--tls-cert .* holds no certificate/],
  [{ cert: `${first.cert}\n${ca.slice(0, 200)}` }, {}, /--tls-cert .* holds a damaged certificate/],
  [{ key: first.cert }, {}, /--tls-key .* holds no private key/],
  [locked, {}, /--tls-key .* has a passphrase/],
  [{ ca: 'text' }, {}, /--tls-ca .* holds no certificate/],
  [{}, { 'tls-key': first.key }, /--tls-key is a key: give the path/],
  [{}, { 'tls-key': undefined }, /--amqps needs a certificate/],
  [{}, { amqps: undefined }, /TLS files are set, but no port uses them/],
])('a bad set-up is one line (%#)', async (pems, changes, expected) => {
  const settings = { amqps: 0, ...writePems(temporaryDirectory(), { ...first, ...pems }), ...changes };
  const given = Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined));
  const { status, stderr } = await oigy(['start', ...FREE_PORTS, ...flagsOf(given)]).ended;
  expect([status, stderr]).toEqual([1, expect.stringMatching(/^oigy: .*\n$/)]);
  expect(stderr).toMatch(expected);
});

test('limits that are passed at the start block the first publish', async () => {
  const broker = await start(['--min-free-disk', '100%'], { OIGY_MAX_MEMORY: '1MB' });
  const connection = await connectAmqplib(`amqp://${broker.amqp}`);
  (await connection.createChannel()).sendToQueue('any', Buffer.from('held'));
  expect(await once(connection, 'blocked')).toEqual(['low on disk & memory']);
  expect(broker.logged('low on disk & memory: publishers are blocked')).toMatchObject([
    { maxMemoryBytes: 1e6 },
  ]);
  broker.child.kill('SIGTERM');
  expect(await once(broker.child, 'exit')).toEqual([0, null]);
});
