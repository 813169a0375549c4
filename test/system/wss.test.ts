/** A site that reaches its centre only through a real HTTP proxy. Needs root, iproute2, tinyproxy and nginx. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { launch, ROOT } from '../support/program.ts';
import { selfSigned } from '../topology/libp2p/real.ts';
import { expectMembers, Machine, newSwitch } from './site.ts';

const proxyAt = (login) => ({ https_proxy: `http://${login}10.77.0.1:3128`, no_proxy: '', NO_PROXY: '' });
const PROXY = proxyAt('field:secret-word@');

/** Runs a server in the foreground, with its configuration file's path as the last word. */
async function serve(machine, words, configuration, port) {
  const file = join(machine.directory, `${words[0]}.conf`);
  writeFileSync(file, configuration);
  launch(['ip', 'netns', 'exec', machine.namespace.name, ...words, file]);
  await expect.poll(() => String(machine.sh(`ss -Hltn sport = :${port}`))).not.toBe('');
}

/** TCP's own keep-alives would cost as much again as the link's pings. */
function expectNoKeepAlive(machine, port) {
  const sockets = () => String(machine.sh(`ss -Htno state established sport = :${port} or dport = :${port}`));
  // A socket shows one timer: while a packet is unacknowledged, that of its retransmission.
  return expect.poll(sockets).toMatch(/^(?!.*timer).+$/s);
}

/** The field has no route to the centre. The proxy has a leg on both networks, and allows only port 443. */
async function network() {
  const [inside, outside] = [newSwitch(), newSwitch()];
  const field = new Machine('field').plug(inside, 'eth0', '10.77.0.2/24');
  const proxy = new Machine('proxy')
    .plug(inside, 'eth0', '10.77.0.1/24')
    .plug(outside, 'eth1', '10.78.0.1/24');
  const centre = new Machine('centre').plug(outside, 'eth0', '10.78.0.2/24');
  const configuration = 'Port 3128\nListen 10.77.0.1\nConnectPort 443\nBasicAuth field secret-word\n';
  await serve(proxy, ['tinyproxy', '-d', '-c'], configuration, 3128);
  return { field, centre };
}

test('a box joins by a token through a proxy, and the doctor names what is wrong', async () => {
  const { field, centre } = await network();
  const init = await centre.oigy(
    'init --name centre --listen 0.0.0.0 --listen wss://0.0.0.0 --json'.split(' '),
  ).ended;
  const login = { OIGY_USER: 'admin', OIGY_PASSWORD: JSON.parse(init.stdout).password };
  const { output } = centre.oigy(['start']);
  await expect.poll(() => output.stdout).toContain('"listen":["0.0.0.0:7400","wss://0.0.0.0:443"]');
  const [token] = /oigy-\S+/.exec((await centre.oigy(['invite']).ended).stdout);
  expect(token).toContain('@10.78.0.2:7400,wss://10.78.0.2:443');

  const words = ['join', token, '--name', 'field', '--subnet', 'field'];
  expect((await field.oigy(words, proxyAt('')).ended).stderr).toContain('10.77.0.1:3128 wants a login');
  const broker = field.oigy(words, { ...PROXY, DEBUG: 'https-proxy-agent*' });
  await expect.poll(() => broker.output.stdout).toContain('a broker became reachable');
  expect(readFileSync(join(field.directory, 'oigy.toml'), 'utf8')).toContain(
    'join = ["wss://10.78.0.2:443"]',
  );
  await centre.oigy(['queues', 'declare', 'readings']).ended;
  await centre.oigy(['publish', 'readings', 'pump 3 is dry']).ended;
  expect((await field.oigy(['consume', 'readings', '--count', '1'], login).ended).stdout).toContain(
    'pump 3 is dry',
  );
  expect(broker.output.stdout + broker.output.stderr).not.toMatch(
    new RegExp(`secret-word|${btoa('field:secret-word').slice(0, 16)}`),
  );

  await expectNoKeepAlive(field, 3128);
  await expectNoKeepAlive(centre, 443);

  const doctor = async (machine, address, environment) =>
    (await machine.oigy(['doctor', address], { ...login, ...environment }).ended).stdout;
  expect(await doctor(field, 'wss://10.78.0.2', PROXY)).toContain('has the key');
  expect(await doctor(field, 'wss://10.78.0.2', proxyAt('field:wrong@'))).toContain('refuses the login');
  expect(await doctor(field, 'wss://10.78.0.2:8443', PROXY)).toContain('most allow only port 443');
  expect(await doctor(centre, '127.0.0.1:443', {})).toContain('write wss://127.0.0.1:443');
  expect(await doctor(centre, 'wss://127.0.0.1:15671', {})).toContain('a web server answers there');
  expect(await doctor(centre, 'wss://127.0.0.1:444', {})).toContain('nothing listens on that port');
});

test('a link passes nginx, with the lines of the manual', async () => {
  const { field, centre } = await network();
  const [, location] = /```nginx\n([^`]+)```/.exec(readFileSync(join(ROOT, 'docs/operating/wss.md'), 'utf8'));
  const pem = join(centre.directory, 'web.pem');
  writeFileSync(pem, Object.values(await selfSigned()).join('\n'));
  const configuration = `daemon off; master_process off; pid ${centre.directory}/nginx.pid; events {}
    http { access_log off; server { listen 443 ssl; ssl_certificate ${pem}; ssl_certificate_key ${pem}; ${location} } }`;
  await serve(centre, ['nginx', '-e', 'stderr', '-c'], configuration, 443);
  const address = 'wss://10.78.0.2:443/oigy';
  const { output } = await field.start({ subnet: 'field', join: address }, PROXY);
  await expect
    .poll(() => output.stdout)
    .toContain("a reverse proxy answers there, but can't reach its broker");
  await centre.start({ listen: 'ws://127.0.0.1:7480', advertise: 'wss://10.78.0.2/oigy' });
  await expectMembers(field, { name: 'centre', addresses: [address] }, { name: 'field' });
});

test.each([
  ['TCP', '', 7400],
  ['wss', 'wss://', 443],
])('neither end of a direct link over %s asks TCP for keep-alives', async (_, scheme, port) => {
  const hub = newSwitch();
  const centre = new Machine('centre').plug(hub, 'eth0', '10.78.0.2/24');
  const field = new Machine('field').plug(hub, 'eth0', '10.78.0.3/24');
  await centre.start({ mdns: false, listen: `${scheme}0.0.0.0` });
  await field.start(
    { mdns: false, subnet: 'field', join: `${scheme}10.78.0.2` },
    { no_proxy: '*', NO_PROXY: '*' },
  );
  await expectMembers(field, { name: 'centre' }, { name: 'field' });
  for (const machine of [centre, field]) await expectNoKeepAlive(machine, port);
});
