import { expect, test } from 'vitest';
import { failoverServers } from '../../../../broker/protocols/listener/failover.ts';

/** The first is this broker. Each is linked at the host that its clients use, unless `link` says otherwise. */
function meshOf(...brokers) {
  const members = brokers.map((broker) => {
    const { at, link = at, ...rest } = typeof broker === 'string' ? { at: broker } : broker;
    return { id: at, clientAddress: at, addresses: [link], draining: false, ms: 1, ...rest };
  });
  const find = (id) => members.find((each) => each.id === id);
  return {
    self: members[0],
    members: () => members,
    reachable: (id) => !find(id).down,
    distance: (id) => (find(id).down ? undefined : { ms: find(id).ms }),
  };
}

const local = { local: true, arrivedAt: '127.0.0.1', hostname: 'localhost' };
const remote = { local: false, arrivedAt: '10.0.0.1', hostname: '10.0.0.1' };
const oneMachine = meshOf('127.0.0.1:1', '127.0.0.1:2');
const site = meshOf('10.0.0.1:1', '10.0.0.2:2', '[fd00::3]:3');
const mixed = meshOf('10.0.0.1:1', '10.0.0.2:2', { at: '127.0.0.1:3', link: '10.0.0.3:7400' });

test.each([
  ['a local client of one machine', oneMachine, local, ['127.0.0.1 2']],
  ['a remote client of one machine', oneMachine, remote, []],
  ['a local client of a site', site, local, ['10.0.0.2 2', 'fd00::3 3']],
  ['a remote client of a site', site, remote, ['10.0.0.2 2', 'fd00::3 3']],
  ['a client that names a vhost', site, { ...remote, hostname: 'vhost:a' }, ['10.0.0.2 2', 'fd00::3 3']],
  ['a client that adds the port', site, { ...remote, hostname: '10.0.0.1:1' }, ['10.0.0.2 2', 'fd00::3 3']],
  ["a remote client, and another machine's loopback", mixed, remote, ['10.0.0.2 2']],
  ["a local client, and another machine's loopback", mixed, local, []],
  ["a client of a container's published port", site, { ...remote, hostname: 'localhost' }, []],
  ['a client of a forwarded port', site, { ...remote, hostname: '192.0.2.7:5672' }, []],
  ['a client of a forwarded IPv6 port', site, { ...remote, hostname: '[2001:db8::7]' }, []],
  ['a client of a lone broker', meshOf('10.0.0.1:1'), remote, []],
])('the list for %s', (_, mesh, approach, expected) => {
  expect(failoverServers(mesh, approach).map(({ host, port }) => `${host} ${port}`)).toEqual(expected);
});

test('the list starts with the brokers most likely to answer, and is bounded', () => {
  const down = Array.from({ length: 50 }, (_, index) => ({ at: `down${index}:1`, down: true }));
  const mesh = meshOf(
    'self:1',
    ...down,
    { at: 'leaving:1', draining: true },
    { at: 'far:1', ms: 9 },
    'near:1',
  );
  const hosts = failoverServers(mesh, remote).map(({ host }) => host);
  expect(hosts.slice(0, 4)).toEqual(['near', 'far', 'leaving', 'down0']);
  expect(hosts).toHaveLength(16);
});
