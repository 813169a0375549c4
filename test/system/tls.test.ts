/** What `oigy init` and `oigy join` open to the network, as real clients on another host see it. Needs root. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { Lan } from '../support/lan.ts';
import { temporaryDirectory } from '../support/directory.ts';
import { launch, PROGRAM, ROOT } from '../support/program.ts';
import { outputOf, PYTHON } from './clients/support.ts';

const LOGIN = { OIGY_USER: 'admin', OIGY_PASSWORD: 'secret' };
/** The default from Python 3.13 on. */
const STRICT_PYTHON = `
import socket, ssl, sys
context = ssl.create_default_context(cafile=sys.argv[1])
context.verify_flags |= ssl.VERIFY_X509_STRICT
context.wrap_socket(socket.create_connection((sys.argv[2], 5671)), server_hostname=sys.argv[2]).close()
`;
/** Chromium takes authorities from a policy, which a mount of its own keeps from the rest of the machine. */
const CHROMIUM = `
mount -t tmpfs none /etc/chromium && mkdir -p /etc/chromium/policies/managed
echo "$POLICY" > /etc/chromium/policies/managed/oigy.json
exec "\${CHROMIUM:-chromium}" --headless --no-sandbox --no-first-run --disable-gpu --disable-background-networking \
  --no-proxy-server --user-data-dir="$PWD" --dump-dom "$1"
`;

const lan = await Lan.start(['gate', 'pump', 'client'], 1);
afterAll(() => lan.close());
const addressOf = (name) => lan.siteOf(name).addresses[0];
const on = (name, ...words) => [...lan.siteOf(name).prefix, ...words];

function boxAt(name) {
  const config = join(temporaryDirectory(), 'oigy.toml');
  const command = (...words) => on(name, process.execPath, PROGRAM, ...words, '--config', config);
  const type = async (...words) => (await outputOf(command(...words), LOGIN)).stdout;
  return {
    type,
    async start(...words) {
      const { output } = launch(command(...words));
      await expect.poll(() => output.stdout + output.stderr).toContain('"ready"');
    },
    async saveAuthority() {
      const [path, pem] = [join(temporaryDirectory(), 'ca.pem'), await type('ca')];
      writeFileSync(path, pem);
      return { path, base64: pem.replace(/-----.*-----|\n/g, '') };
    },
  };
}

const curl = async (...words) =>
  (await launch(on('client', 'curl', '-sS', '--noproxy', '*', ...words)).ended).stdout;

async function expectStrictClients(host, { path, base64 }) {
  const url = `https://${host}:15671/api/health`;
  await expect.poll(() => curl('--cacert', path, url)).toContain('"status"');
  await outputOf(on('client', ...PYTHON, '-c', STRICT_PYTHON, path, host));
  const POLICY = JSON.stringify({ CACertificates: [base64] });
  const page = await outputOf(on('client', 'unshare', '--mount', 'sh', '-c', CHROMIUM, 'sh', url), {
    POLICY,
  });
  expect(page.stdout).toContain('{"status"');
}

test('only encrypted ports are open, and clients trust them through a new address and a shut-out', {
  timeout: 300_000,
}, async () => {
  const [gate, pump] = [boxAt('gate'), boxAt('pump')];
  expect(await gate.type('init', '--name', 'gate')).toContain(`https://${addressOf('gate')}:15671`);
  await gate.start('start');
  await pump.start('join', (await gate.type('invite')).trim(), '--name', 'pump');
  for (const name of ['gate', 'pump']) {
    const { stdout } = await outputOf(on(name, 'ss', '-Hltn'));
    const ports = Array.from(stdout.matchAll(/ (?:0\.0\.0\.0|\*|\[::\]|10\.[\d.]+):(\d+)/g), ([, port]) =>
      Number(port),
    );
    expect(new Set(ports)).toEqual(new Set([5671, 7400, 15671]));
  }

  const first = await gate.saveAuthority();
  const trust = { NODE_EXTRA_CA_CERTS: first.path, SSL_CERT_FILE: first.path };
  const urls = (scheme, port = '') =>
    ['gate', 'pump'].map((name) => `${scheme}://admin:secret@${addressOf(name)}${port}`);
  const example = (file, ...words) =>
    on(
      'client',
      ...(file.endsWith('.py') ? PYTHON : [process.execPath]),
      join(ROOT, 'examples', file),
      ...words,
    );
  for (const file of ['amqplib/rpc.js', 'rhea/rpc.js', 'pika/rpc.py'])
    expect(await outputOf(example(file, ...urls('amqps')), trust)).toMatchObject({
      stdout: 'hello -> HELLO\ngoodbye -> GOODBYE\n',
      stderr: '',
    });
  expect((await outputOf(example('spaces/jobs.js', ...urls('https', ':15671')), trust)).lines).toHaveLength(
    4,
  );
  const { output, child } = launch(example('rhea/reconnect.js', ...urls('amqps')), trust);
  await expect.poll(() => output.stdout + output.stderr).toContain('got tick 1');
  child.kill();
  expect(await pump.type('nodes')).toContain(`amqps://${addressOf('gate')}:5671`);
  expect(await pump.type('doctor')).toContain('a broker runs');
  expect(await pump.type('publish', 'ticks', 'over TLS')).toContain('confirmed');

  await lan.renumber('gate');
  await expect
    .poll(() => curl('--cacert', first.path, `https://${addressOf('gate')}:15671/`))
    .toContain('<html');
  await gate.type('shut-out', 'pump');
  for (const authority of [await gate.saveAuthority(), first])
    await expectStrictClients(addressOf('gate'), authority);
});
