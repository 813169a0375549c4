import { expect, test } from 'vitest';
import { formatAddress, loadSettings } from '../../../app/settings/index.ts';
import { formatToken, parseToken } from '../../../app/setup/token.ts';
import { formatAddress as formatForTransport, parseAddress } from '../../../topology/address.ts';

test.each([
  ['wss://centre.example', 'wss://centre.example:443'],
  ['WSS://Centre.Example:8443/Oigy/v1', 'wss://centre.example:8443/Oigy/v1'],
  ['ws://192.0.2.1/', 'ws://192.0.2.1:80'],
  ['wss://[2001:db8::1]/oigy', 'wss://[2001:db8::1]:443/oigy'],
])('%s is %s, in settings, tokens and the transport', async (written, spelled) => {
  const { join, advertise } = await loadSettings({ join: written, advertise: written }, {});
  expect([...join, ...advertise].map(formatAddress)).toEqual([spelled, spelled]);
  const token = formatToken({ secret: Buffer.alloc(16), addresses: ['192.0.2.1:7400', written] });
  expect(parseToken(token).addresses).toEqual(['192.0.2.1:7400', spelled]);
  expect(formatForTransport(parseAddress(spelled))).toBe(spelled);
});

test.each([
  [{ join: 'https://centre.example' }, 'has a scheme that links lack'],
  [{ join: 'wss://centre.example/a?b' }, 'has a bad path'],
  [{ join: 'wss://' }, 'has no host'],
  [{ advertise: 'wss://0.0.0.0' }, "can't be dialled"],
  [{ listen: 'wss://0.0.0.0/oigy' }, 'write it only in advertise'],
  [{ listen: 'wss://0.0.0.0', https: '0.0.0.0:443' }, 'are the same port'],
  [{ amqp: 'wss://0.0.0.0' }, '--amqp'],
])('%o is refused', async (flags, message) => {
  await expect(loadSettings(flags, {})).rejects.toThrow(message);
});
