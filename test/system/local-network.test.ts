/** Brokers on hosts of their own: two network namespaces joined by a cable. Needs root and iproute2. */
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { expect, onTestFinished, test } from 'vitest';
import { launch, PROGRAM } from '../support/program.ts';

const ip = (...words) => execFileSync('ip', words);

function twoHosts() {
  const hosts = [1, 2].map((number) => ({
    name: `oigy-${process.pid}-${number}`,
    address: `10.77.0.${number}`,
  }));
  for (const { name } of hosts) {
    ip('netns', 'add', name);
    onTestFinished(() => void ip('netns', 'delete', name));
  }
  ip(
    '-n',
    hosts[0].name,
    'link',
    'add',
    'eth0',
    'type',
    'veth',
    'peer',
    'name',
    'eth0',
    'netns',
    hosts[1].name,
  );
  for (const { name, address } of hosts) {
    ip('-n', name, 'address', 'add', `${address}/24`, 'dev', 'eth0');
    for (const device of ['lo', 'eth0']) ip('-n', name, 'link', 'set', device, 'up');
    ip('-n', name, 'route', 'add', 'default', 'dev', 'eth0');
  }
  return hosts;
}

const nodeOn = (host, words, environment = {}) =>
  launch(['ip', 'netns', 'exec', host.name, process.execPath, ...words], environment);

async function getFrom(host, url) {
  const script = `
    const response = await fetch(process.argv[1], { headers: { authorization: 'Basic ' + btoa('guest:guest') } });
    console.log(JSON.stringify({ status: response.status, body: await response.json() }));`;
  const { stdout } = await nodeOn(host, ['--input-type=module', '--eval', script, url]).ended;
  return stdout === '' ? undefined : JSON.parse(stdout);
}

test('brokers that listen on 0.0.0.0 find each other by mDNS, and keep guest to their own machine', async () => {
  const hosts = twoHosts();
  const environment = { OIGY_KEY: randomBytes(32).toString('hex') };
  const everywhere = ['--listen', '0.0.0.0', '--amqp', '0.0.0.0', '--http', '0.0.0.0'];
  for (const host of hosts) nodeOn(host, [PROGRAM, 'start', '--name', host.name, ...everywhere], environment);

  const body = hosts.map(({ name, address }) => ({
    name,
    running: true,
    addresses: [`${address}:7400`],
    amqp_address: `${address}:5672`,
  }));
  await expect.poll(() => getFrom(hosts[0], 'http://127.0.0.1:15672/api/nodes')).toMatchObject({ body });
  expect(await getFrom(hosts[0], `http://${hosts[1].address}:15672/api/nodes`)).toMatchObject({
    status: 401,
  });
});
