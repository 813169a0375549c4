/** TLS from the federation's own authority, as an operator meets it. Default ports are in test/system/tls.test.ts. */
import { randomBytes, X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'node:tls';
import amqplib from 'amqplib';
import { generate } from 'selfsigned';
import { expect, test } from 'vitest';
import { keyOf } from '../../app/authority/keys.ts';
import { readKept } from '../../app/authority/index.ts';
import { waitFor } from '../../bench/wait.ts';
import { connectRhea } from '../broker/protocols/amqp10/clients.ts';
import { newAuthority, writePems } from '../broker/protocols/listener/certificates.ts';
import { connectAmqplib } from '../support/clients.ts';
import { temporaryDirectory } from '../support/directory.ts';
import { launch, oigy, PROGRAM, ROOT } from '../support/program.ts';

const ANY_PORTS = ['--amqp', '0', '--http', '0', '--listen', '0'];
const LOGIN = { OIGY_USER: 'admin', OIGY_PASSWORD: 'secret' };
const portOf = (address) => Number(address.split(':')[1]);

class Box {
  directory = temporaryDirectory();
  config = join(this.directory, 'oigy.toml');
  data = join(this.directory, 'oigy-data');

  run(words, environment = {}) {
    return oigy([...words, '--config', this.config], { ...LOGIN, ...environment });
  }

  async printed(words, environment = {}) {
    const { status, stdout, stderr } = await this.run(words, environment).ended;
    if (status !== 0) throw new Error(`oigy ${words[0]} ended with ${status}: ${stderr}`);
    return stdout;
  }

  /** The ports are the system's choice, so commands have to be told. */
  ask(...words) {
    return this.printed([...words, '--https', this.ready.https]);
  }

  ca() {
    return this.printed(['ca']);
  }

  async start(words = ['start'], environment = {}) {
    this.broker = this.run(words, environment);
    const { output } = this.broker;
    const line = await waitFor('the ready line', () => {
      if (output.stderr !== '') throw new Error(output.stderr);
      return /^.*"msg":"ready".*$/m.exec(output.stdout)?.[0];
    });
    this.ready = JSON.parse(line);
    return this;
  }

  async kill() {
    this.broker.child.kill('SIGKILL');
    await this.broker.ended;
  }

  /** The certificate on each TLS port must be one that a client with `ca` accepts. */
  async isTrustedBy(ca) {
    const verdicts = [this.ready.amqps, this.ready.https].map(async (address) => {
      const socket = connect({ host: '127.0.0.1', port: portOf(address), ca, rejectUnauthorized: false });
      await once(socket, 'secureConnect');
      socket.destroy();
      return socket.authorized;
    });
    return (await Promise.all(verdicts)).every(Boolean);
  }
}

function piped(INPUT, words) {
  return launch(['sh', '-c', 'echo "$INPUT" | "$@"', 'sh', process.execPath, PROGRAM, ...words], {
    ...LOGIN,
    INPUT,
  }).ended;
}

async function founded(...flags) {
  const box = new Box();
  await box.printed(['init', '--name', 'a', ...ANY_PORTS, ...flags]);
  return box;
}

async function joined(inviter, name) {
  return new Box().start(['join', (await inviter.ask('invite')).trim(), '--name', name, ...ANY_PORTS]);
}

test('one file serves for every broker, for clients and for commands', async () => {
  const a = await founded('--tls-names', 'alias.example');
  const ca = await a.ca();
  const b = await joined(await a.start(), 'b');
  expect(await b.ca()).toBe(ca);
  expect(readFileSync(`/proc/${b.broker.child.pid}/cmdline`, 'utf8')).not.toContain('@');

  const channel = await (
    await connectAmqplib(`amqps://admin:secret@${a.ready.amqps}`, { ca, servername: 'alias.example' })
  ).createChannel();
  await channel.assertQueue('q');
  await expect(
    amqplib.connect(`amqps://${b.ready.amqps}`, { ca, servername: 'alias.example' }),
  ).rejects.toThrow(/altnames/);
  const tls = { transport: 'tls', port: portOf(a.ready.amqps), ca, servername: 'a.local' };
  const list = async () =>
    (await connectRhea({}, { ...tls, username: 'admin', password: 'secret' })).properties[
      'failover-server-list'
    ];
  await expect.poll(list).toEqual([{ 'network-host': '127.0.0.1', port: portOf(b.ready.amqps) }]);

  // Beside one broker's files, to the other; and from a machine that has only the authority.
  await a.printed(['publish', 'q', 'hello', '--https', b.ready.https]);
  const remote = { ...LOGIN, OIGY_HTTPS: b.ready.https };
  const file = writePems(temporaryDirectory(), { ca })['tls-ca'];
  expect(await oigy(['consume', 'q', '--count', '1'], { ...remote, OIGY_TLS_CA: file }).ended).toMatchObject({
    stdout: 'hello\n',
  });
  expect((await oigy(['health'], remote).ended).stderr).toMatch(/not trusted.*oigy ca/);
  const stranger = await founded();
  expect((await stranger.run(['health', '--https', a.ready.https]).ended).stderr).toContain('not trusted');

  // A variable that names a broker is not overruled by the port on which the file's own broker listens.
  writeFileSync(a.config, 'https = "0.0.0.0:1"');
  expect(JSON.parse((await a.run(['status', '--json'], { OIGY_HTTP: b.ready.http }).ended).stdout).node).toBe(
    'b',
  );

  const paths = readdirSync(b.directory, { recursive: true }).map((path) => join(b.directory, path));
  expect(paths.filter((path) => statSync(path).isFile() && statSync(path).mode & 0o077)).toEqual([]);
  expect(a.broker.output.stdout + b.broker.output.stdout).not.toMatch(/secret|PRIVATE|[\da-f]{64}/);
});

test('a rotation changes nothing for clients, and a shut-out gives an authority that the thief lacks', async () => {
  const a = await (await founded()).start();
  const [down, stolen] = await Promise.all([joined(a, 'down'), joined(a, 'stolen')]);
  const old = await a.ca();
  await expect.poll(async () => JSON.parse(await a.ask('nodes', '--json'))).toHaveLength(3);
  const channel = await (
    await connectAmqplib(`amqps://admin:secret@${a.ready.amqps}`, { ca: old })
  ).createChannel();
  await down.kill();
  await a.ask('rotate-key');
  expect(await a.ca()).toBe(old);

  expect(await a.ask('shut-out', 'stolen')).toContain('oigy ca');
  // It is in use by the time that the command ends.
  const fresh = readFileSync(join(a.data, 'ca.pem'), 'utf8');
  expect([await a.isTrustedBy(fresh), await a.ca()]).toEqual([true, fresh]);
  expect(fresh).not.toBe(old);
  await down.start();
  const later = await joined(a, 'later');
  for (const box of [a, down, later]) {
    await expect.poll(() => box.isTrustedBy(fresh)).toBe(true);
    expect(await box.isTrustedBy(old)).toBe(true);
  }
  expect([await stolen.ca(), await stolen.isTrustedBy(fresh)]).toEqual([old, false]);
  await channel.checkExchange('amq.topic');
});

test('brokers that began apart agree on the older authority, and clients of either reach both', async () => {
  const key = { OIGY_KEY: randomBytes(32).toString('hex') };
  const [a, b, plain] = [new Box(), new Box(), new Box()];
  for (const box of [a, b]) writeFileSync(box.config, 'data = "oigy-data"\namqps = 0\nhttps = 0');
  writeFileSync(plain.config, 'data = "oigy-data"');
  expect((await a.run(['ca']).ended).stderr).toContain('there is no certificate authority');
  for (const [name, box] of Object.entries({ a, b }))
    await box.start(['start', '--name', name, ...ANY_PORTS], key);
  const cas = await Promise.all([a.ca(), b.ca()]);
  expect(cas[0]).not.toBe(cas[1]);

  await plain.start(['start', ...ANY_PORTS, '--join', `${a.ready.listen},${b.ready.listen}`], key);
  for (const box of [a, b]) for (const ca of cas) await expect.poll(() => box.isTrustedBy(ca)).toBe(true);
  for (const box of [a, b, plain])
    await expect.poll(async () => (await box.run(['ca']).ended).stdout).toBe(cas[0]);
  expect(plain.ready).not.toHaveProperty('amqps');
});

test('the authority comes back from a backup, and from other brokers if its file is damaged', async () => {
  const a = await (await founded()).start();
  const [ca, b] = await Promise.all([a.ca(), joined(a, 'b')]);
  await b.kill();
  for (const name of ['authority', 'ca.pem', 'certificate.pem']) {
    const path = join(b.data, name);
    writeFileSync(path, readFileSync(path).subarray(0, -40));
  }
  await b.start();
  expect(b.broker.output.stdout).toContain('the certificate authority is damaged');
  await expect.poll(() => b.isTrustedBy(ca)).toBe(true);

  const backup = join(temporaryDirectory(), 'backup');
  await a.printed(['backup', backup]);
  await Promise.all([a.kill(), b.kill()]);
  rmSync(a.data, { recursive: true });
  await a.printed(['restore', backup]);
  expect([await (await a.start()).isTrustedBy(ca), await a.ca()]).toEqual([true, ca]);
});

test("nothing that the federation's authority signs is a login, even where tls-ca names it", async () => {
  const [box, clients] = [await founded('--name', 'admin'), await newAuthority()];
  const ca = await box.ca();
  await box.start(['start'], { OIGY_TLS_CA: writePems(box.directory, { ca: ca + clients.ca })['tls-ca'] });
  const logIn = (identity) =>
    connectAmqplib(`amqps://${box.ready.amqps}`, {
      ca,
      ...identity,
      credentials: amqplib.credentials.external(),
    });
  await logIn(await clients.issue('admin'));

  const own = readFileSync(join(box.data, 'certificate.pem'), 'utf8');
  expect(new X509Certificate(own).subject).toBe('CN=admin');
  const key = keyOf((await readKept(box.data)).authority.secrets[0]).export({ type: 'pkcs8', format: 'pem' });
  const options = {
    keyType: 'ec',
    algorithm: 'sha256',
    ca: { cert: ca, key },
    extensions: [{ name: 'extKeyUsage', clientAuth: true }],
  };
  const made = await generate([{ name: 'commonName', value: 'admin' }], options);
  for (const identity of [
    { cert: own, key: own },
    { cert: made.cert, key: made.private },
  ])
    await expect(logIn(identity)).rejects.toThrow(/EXTERNAL/);
  expect(box.broker.output.stdout).toContain('INVALID_PURPOSE');
});

test('init takes a certificate of your own, or no TLS, and join takes its token from standard input', async () => {
  const theirs = await newAuthority();
  const files = writePems(temporaryDirectory(), await theirs.issue('mine'));
  const a = await (await founded('--tls-cert', files['tls-cert'], '--tls-key', files['tls-key'])).start();
  await connectAmqplib(`amqps://admin:secret@${a.ready.amqps}`, { ca: theirs.ca, servername: 'localhost' });

  const b = new Box();
  const words = ['join', '-', ...ANY_PORTS, '--amqps', 'off', '--no-start', '--config', b.config];
  expect(await piped(await a.ask('invite'), words)).toMatchObject({ status: 0 });
  await b.start();
  expect(b.ready).not.toHaveProperty('amqps');
  expect(await b.ask('health')).toMatch(/^(ok|degraded)\n$/);
});

test("an embedded broker makes its certificate without loading the libraries into its host's thread", async () => {
  const program = `
    const { startBroker } = await import(process.argv[1]);
    await (await startBroker({ data: 'data', settings: { amqps: 0 } })).close();
    console.log((await import('node:fs')).existsSync('data/ca.pem'), 'getMetadata' in Reflect);`;
  const host = launch([
    process.execPath,
    '--input-type=module',
    '--eval',
    program,
    join(ROOT, 'dist/index.js'),
  ]);
  expect(await host.ended).toEqual({ status: 0, stdout: 'true false\n', stderr: '' });
});

test("a bridge trusts another federation's authority, and takes its password from standard input", async () => {
  const [near, far] = await Promise.all([founded(), founded()]);
  const OIGY_PASSWORD = 'p@ss/100%';
  await Promise.all([near.start(), far.start(['start'], { OIGY_PASSWORD })]);
  const url = `amqps://admin:${encodeURIComponent(OIGY_PASSWORD)}@${far.ready.amqps}`;
  const channel = await (await connectAmqplib(url, { ca: await far.ca() })).createChannel();
  await Promise.all([channel.assertQueue('q'), near.ask('queues', 'declare', 'q')]);

  const ends = ['--from-queue', 'q', '--to', `amqps://admin@${far.ready.amqps}`, '--to-queue', 'q'];
  const words = ['bridges', 'add', 'up', ...ends, '--ask-password', '--ca', join(far.data, 'ca.pem')];
  const adding = piped(OIGY_PASSWORD, [...words, '--config', near.config, '--https', near.ready.https]);
  expect(await adding).toMatchObject({ status: 0 });
  await near.ask('publish', 'q', 'across');
  await expect.poll(async () => (await channel.get('q')).content?.toString()).toBe('across');
});

test.each(['Dockerfile', 'oigy.service'])('deploy/%s sets nothing that would override the file', (name) => {
  const lines = readFileSync(join(ROOT, 'deploy', name), 'utf8').split('\n');
  expect(lines.filter((line) => !line.startsWith('#') && /OIGY_|--(amqp|http|listen)/.test(line))).toEqual(
    [],
  );
});
