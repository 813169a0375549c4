import { expect, test } from 'vitest';
import { formatAddress, loadSettings, settingsFromOptions } from '../../../app/settings/index.ts';
import { readHost } from '../../../app/network/host.ts';
import { reachableAt } from '../../../app/network/ports.ts';

test.each([
  ['5673', '127.0.0.1:5673'],
  ['0.0.0.0', '0.0.0.0:5672'],
  [' Box.Local:1 ', 'box.local:1'],
  ['[::1]:0', '[::1]:0'],
  ['::', '[::]:5672'],
])('the address %j is %s', async (amqp, meant) => {
  expect(formatAddress((await loadSettings({ amqp }, {})).amqp)).toBe(meant);
});

test('listeners may share a port only on different addresses', async () => {
  await expect(loadSettings({ amqp: '7000', listen: ['7000'] }, {})).rejects.toThrow(
    '--amqp 127.0.0.1:7000 and --listen 127.0.0.1:7000 are the same port',
  );
  await expect(loadSettings({ amqp: '7000', listen: ['127.0.0.2:7000'] }, {})).resolves.toBeDefined();
});

test("a wildcard listener is advertised at the machine's outside addresses", () => {
  const lo = [{ address: '127.0.0.1', family: 'IPv4', internal: true }];
  const eth = [
    { address: 'fe80::1', family: 'IPv6', scopeid: 2 },
    { address: '2001:db8::1', family: 'IPv6', scopeid: 0 },
    { address: '192.0.2.1', family: 'IPv4' },
  ];
  const at = (host, interfaces) => reachableAt({ host, port: 1 }, readHost(interfaces)).map(formatAddress);
  expect(at('0.0.0.0', { lo, eth })).toEqual(['192.0.2.1:1']);
  expect(at('::', { lo, eth })).toEqual(['192.0.2.1:1', '[2001:db8::1]:1']);
  expect(at('0.0.0.0', { lo })).toEqual(['127.0.0.1:1']);
  expect(at('127.0.0.2', { lo, eth })).toEqual(['127.0.0.2:1']);
});

test('off closes a TLS port that another place opens', () => {
  const settings = settingsFromOptions({ amqps: '0.0.0.0', https: '0.0.0.0' }, { https: 'Off' });
  expect(settings).toMatchObject({ amqps: { host: '0.0.0.0', port: 5671 }, https: undefined });
  expect(settingsFromOptions({ amqps: false }).amqps).toBeUndefined();
  expect(() => settingsFromOptions({ amqps: true })).toThrow('such as 0.0.0.0:5671, or off');
});

test.each(['gate:5671', 'amqps://gate', 'gate/x', '0.0.0.0', '10.1', '*', 'a..b'])(
  '%s is no name for a certificate',
  (name) => {
    expect(() => settingsFromOptions({ 'tls-names': name })).toThrow('write host names or addresses');
  },
);
