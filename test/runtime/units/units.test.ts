import { expect, test } from 'vitest';
import {
  parseBytes,
  parseBytesPerSecond,
  parseMilliseconds,
  parseSwitch,
} from '../../../runtime/units/index.ts';

test.each([
  [0, 0],
  ['100b', 100],
  ['64k', 64_000],
  [' 1.5 GB ', 1.5e9],
  ['2MiB', 2 * 1024 ** 2],
  ...[512, '512', '1,5GB', '-1kb', '2mbit', '', ['1kb']].map((given) => [given, undefined]),
])('the size %j is %s bytes', (given, bytes) => expect(parseBytes(given)).toBe(bytes));

test.each([
  ['0', 0],
  ['0.5ms', 0.5],
  ['1.5 S', 1500],
  ['30m', 1_800_000],
  ['2 hours', 7_200_000],
  ['1d', 86_400_000],
  ...[10, '10', '1h30m', '1 month', '1000000000s', null].map((given) => [given, undefined]),
])('the time %j is %s ms', (given, ms) => expect(parseMilliseconds(given)).toBe(ms));

test.each([
  ['1000bit', 125],
  ['2 Mb/s', 250_000],
  ['2 MB/s', 2_000_000],
  ['1gbit/s', 125e6],
  ...[0, '2mb', '2MB', '2 mibit'].map((given) => [given, undefined]),
])('the bandwidth %j is %s bytes a second', (given, rate) => expect(parseBytesPerSecond(given)).toBe(rate));

test.each([
  ...[true, 'True', 'yes', 'ON', 1].map((given) => [given, true]),
  ...[false, 'false', 'No', 'off', '0'].map((given) => [given, false]),
  ...['', 'maybe', 2, [true]].map((given) => [given, undefined]),
])('the switch %j is %s', (given, isOn) => expect(parseSwitch(given)).toBe(isOn));
