import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadSettings } from '../../../app/settings/index.ts';
import { peerRates, rate } from '../../../app/settings/rates.ts';
import { temporaryDirectory } from '../../support/directory.ts';

test.each(['2mbit', '2 Mbit/s', '2Mbps', '2 MBIT', '2000kbit', '0.002gbit', '2 Mb/s', '250 kB/s', '250KBps'])(
  '%s is 250,000 bytes a second',
  (given) => expect(rate(given)).toBe(250_000),
);

test.each(['2mb', '2MB', '2m', '2', 2_000_000, '2,5mbit', '-2mbit', '2 mibit', 'fast'])(
  '%s is no rate',
  (given) => expect(() => rate(given)).toThrow('write a number and a unit'),
);

test('a rate has limits', () => {
  expect([rate('9.6kbit'), rate('1000gbit')]).toEqual([1200, 125e9]);
  for (const given of ['0mbit', '9kbit', '1001gbit'])
    expect(() => rate(given)).toThrow('9.6kbit to 1000gbit');
});

const PEERS = [
  { name: 'ship', bytesPerSecond: 250_000 },
  { name: 'buoy', bytesPerSecond: 8000 },
];

test.each([
  [{ ship: '2mbit', buoy: '64kbit' }],
  ['ship=2mbit,buoy=64kbit'],
  [['ship = 2 Mbit', ' buoy=64kbit']],
  ['ship=2mbit, buoy=64kbit,'],
])('%j names two peers', (given) => expect(peerRates(given)).toEqual(PEERS));

test.each([
  ['2mbit', 'names no broker'],
  [{ ship: '2mb' }, 'has an entry for "ship" that is not a rate'],
  ['ship=2mbit,ship=64kbit', 'names "ship" twice'],
])('%j is refused', (given, reason) => expect(() => peerRates(given)).toThrow(reason));

test.each([
  'peer-capacity = { ship = "2mbit", buoy = "64kbit" }',
  '[peer-capacity]\nship = "2mbit"\nbuoy = "64kbit"',
])('the file takes %j', async (peers) => {
  const config = join(temporaryDirectory(), 'oigy.toml');
  writeFileSync(config, `link-capacity = 10 Mbit\n${peers}\n`);
  expect(await loadSettings({ config }, {})).toMatchObject({
    'link-capacity': 1_250_000,
    'peer-capacity': PEERS,
  });
});
