/** Brokers on machines of their own, whose networks come late and change. Needs root, iproute2 and nftables. */
import { setTimeout } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { expectMembers, Machine, newSwitch } from './site.ts';

const at = (name, ...hosts) => ({ name, addresses: hosts.map((host) => `${host}:7400`) });

function machinesOn(hub, addresses) {
  return Object.entries(addresses).map(([name, own]) => new Machine(name).plug(hub, 'eth0', ...own));
}

test('brokers find each other by mDNS without a gateway, and again when all get new addresses', async () => {
  const [a, b] = machinesOn(newSwitch(), { a: ['10.77.0.1/24'], b: ['10.77.0.2/24'] });
  await Promise.all([a, b].map((each) => each.start({ amqp: '0.0.0.0', http: '0.0.0.0' })));
  await expectMembers(a, at('a', '10.77.0.1'), { ...at('b', '10.77.0.2'), amqp_address: '10.77.0.2:5672' });
  expect(await a.get('http://10.77.0.2:15672/api/nodes')).toMatchObject({ status: 401 });

  // These are not private addresses.
  a.setAddresses('eth0', '198.51.100.1/24');
  b.setAddresses('eth0', '198.51.100.2/24');
  await expectMembers(a, at('a', '198.51.100.1'), {
    ...at('b', '198.51.100.2'),
    amqp_address: '198.51.100.2:5672',
  });
});

test('mDNS serves an interface that comes later, and a network that has only IPv6', async () => {
  const [first, second] = [newSwitch(), newSwitch()];
  const [a, gate] = machinesOn(first, { a: ['10.77.0.1/24'], gate: ['10.77.0.2/24'] });
  const [z] = machinesOn(second, { z: ['fd77::3/64'] });
  await Promise.all([
    a.start({ mdns: false, join: '10.77.0.2' }),
    gate.start({ listen: '::' }),
    z.start({ listen: '::' }),
  ]);
  await expectMembers(a, { name: 'a' }, at('gate', '10.77.0.2'));
  gate.plug(second, 'eth1', 'fd77::2/64');
  await expectMembers(a, { name: 'a' }, at('gate', '10.77.0.2', '[fd77::2]'), at('z', '[fd77::3]'));
});

test('brokers that start before their network and its names stay linked when the one that they joined dies', async () => {
  const all = machinesOn(newSwitch(), { a: [], b: [], c: [] });
  const [first] = await Promise.all(all.map((each) => each.start({ mdns: false, join: 'first.site' })));
  for (const [index, each] of all.entries()) {
    each.setAddresses('eth0', `10.77.0.${index + 1}/24`);
    each.setHosts({ 'first.site': ['10.77.0.1'] });
  }
  const [, b, c] = all;
  await expectMembers(b, at('a', '10.77.0.1'), at('b', '10.77.0.2'), { ...at('c', '10.77.0.3'), hops: 1 });
  await first.kill();

  // b takes the address that c had, which c must no longer take for its own.
  c.setAddresses('eth0', '10.77.0.9/24');
  await expectMembers(b, at('b', '10.77.0.2'), at('c', '10.77.0.9'));
  b.setAddresses('eth0', '10.77.0.3/24');
  await expectMembers(c, at('b', '10.77.0.3'), at('c', '10.77.0.9'));
});

test('a broker waits for a listen address that may come late, follows a name, and refuses a mistyped one', async () => {
  const hub = newSwitch();
  const [a, b] = machinesOn(hub, { a: [], b: ['10.77.0.2/24'] });
  const settings = { mdns: false, listen: '10.77.0.1', amqp: 'a.site', http: '10.77.0.1' };
  const [broker] = await Promise.all([a.start(settings), b.start({ mdns: false, join: '10.77.0.1' })]);
  expect(broker.output.stdout).toContain("doesn't have that address yet");
  a.setHosts({ 'a.site': ['10.77.0.1'] });
  a.setAddresses('eth0', '10.77.0.1/24');
  await expectMembers(b, { ...at('a', '10.77.0.1'), amqp_address: '10.77.0.1:5672' }, { name: 'b' });
  await expect.poll(() => b.get('http://10.77.0.1:15672/api/health')).toMatchObject({ status: 200 });

  a.setHosts({ 'a.site': ['10.77.0.7'] });
  a.setAddresses('eth0', '10.77.0.7/24');
  await expectMembers(b, { name: 'a', amqp_address: '10.77.0.7:5672' }, { name: 'b' });

  // The network is up now, so only an address that has worked before is waited for.
  await broker.kill();
  expect(await a.oigy(['start', '--listen', '10.77.0.11']).ended).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('--listen 10.77.0.11:7400 is not an address of this machine'),
  });
  await a.start(settings);
});

test.each([
  // Only b can find the other again, and only by the name.
  ['advertise', { advertise: 'a.site', join: '10.77.0.2' }, {}],
  ['join', { advertise: '10.77.0.1' }, { join: 'a.site' }],
])('a name in --%s is looked up again when both brokers get new addresses', async (_, forA, forB) => {
  const [a, b] = machinesOn(newSwitch(), { a: ['10.77.0.1/24'], b: ['10.77.0.2/24'] });
  b.setHosts({ 'a.site': ['10.77.0.1'] });
  await Promise.all([a.start({ mdns: false, ...forA }), b.start({ mdns: false, ...forB })]);
  await expectMembers(b, { name: 'a' }, { name: 'b' });

  a.setAddresses('eth0', '10.77.0.7/24');
  b.setAddresses('eth0', '10.77.0.8/24');
  await expectMembers(b, { name: 'b' });
  b.setHosts({ 'a.site': ['10.77.0.7'] });
  await expectMembers(b, { name: 'a' }, { name: 'b' });
});

test('clients are told the address on the network that the brokers share', async () => {
  const hub = newSwitch();
  const [a, b] = ['a', 'b'].map((name, index) =>
    new Machine(name)
      .plug(newSwitch(), 'docker0', '172.17.0.1/16')
      .plug(hub, 'eth0', `10.77.0.${index + 1}/24`),
  );
  await Promise.all([a, b].map((each) => each.start({ amqp: '0.0.0.0' })));
  await expectMembers(a, { amqp_address: '10.77.0.1:5672' }, { amqp_address: '10.77.0.2:5672' });
});

test.each([
  ['has IPv6', 0, 200],
  ['has no IPv6', 1, undefined],
])(
  'on a machine that %s, the default ports serve every loopback address there is',
  async (_, off, overIpv6) => {
    const a = new Machine('a');
    a.sh(`echo ${off} > /proc/sys/net/ipv6/conf/all/disable_ipv6`);
    const { output } = await a.start({ listen: '127.0.0.1' });
    await expectMembers(a, { name: 'a' });
    expect((await a.get('http://[::1]:15672/api/nodes'))?.status).toBe(overIpv6);
    const published = await a.oigy(['publish', 'key', 'text', '--exchange', 'amq.topic', '--amqp', '[::1]'])
      .ended;
    expect(published.stderr.includes("can't connect")).toBe(off === 1);
    expect(output.stdout).not.toMatch(/"level":"(warn|error)"/);
  },
);

/** Counts the mDNS packets that leave a machine by one interface. */
function mdnsCounter(machine, device) {
  machine.sh(`nft -f - <<END
    table inet ${device} { chain out { type filter hook output priority 0; oifname ${device} udp dport 5353 counter; }; }
END`);
  return () => Number(/packets (\d+)/.exec(String(machine.sh(`nft list table inet ${device}`)))?.[1]);
}

test('mDNS leaves the uplink after its first queries, and still finds a box that started out of earshot', async () => {
  const [lan, uplink] = [newSwitch(), newSwitch()];
  const [gate, late] = machinesOn(lan, { gate: ['10.77.0.1/24'], late: ['10.77.0.2/24'] });
  const [centre] = machinesOn(uplink, { centre: ['10.78.0.2/24'] });
  gate.plug(uplink, 'wwan0', '10.78.0.1/24');
  const counters = [mdnsCounter(gate, 'wwan0'), mdnsCounter(centre, 'eth0')];
  const askedOnLan = mdnsCounter(late, 'eth0');
  lan.sh(
    `nft 'add table bridge cut; add chain bridge cut cables { type filter hook forward priority 0; policy drop; }'`,
  );
  await Promise.all([gate, late].map((each) => each.start({ subnet: 'field' })));
  await centre.start({ subnet: 'centre' });
  await expectMembers(gate, { name: 'centre' }, { name: 'gate' });

  // The last of the first queries comes 21 s after the start.
  await setTimeout(23_000);
  const [before, lonely] = [counters.map((count) => count()), askedOnLan()];
  await expect.poll(askedOnLan, { interval: 500 }).toBeGreaterThan(lonely + 1);
  lan.sh('nft delete table bridge cut');
  await expectMembers(gate, { name: 'centre' }, { name: 'gate' }, { name: 'late' });
  expect(before).not.toContain(0);
  expect(counters.map((count) => count())).toEqual(before);
});
