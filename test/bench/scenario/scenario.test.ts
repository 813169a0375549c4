import { expect, test } from 'vitest';
import { shapesLinks } from '../../../bench/scenario/index.ts';
import { BUILT_IN, read } from './read.ts';

const only = (text, overrides = {}) => read(text, overrides).variants[0];
const THREE = '[topology]\nbrokers = 3\n';

test.each([...BUILT_IN])('the built-in %s has a title, and settings that a broker takes', (_, text) => {
  expect(read(text).title).not.toBe('s.toml');
});

test.each([
  ['duration = 10s', 1, 'need plain quotes'],
  ['\n\nduration = 10', 3, 'duration = 10 is not a time'],
  ['durration = "10s"', 1, '"durration" is not a key of a scenario, which takes title,'],
  ['duration = "1s"\nwarm-up = "2s"', 2, 'takes the whole run'],
  ['[flow]\nrate = 1', 1, 'start each with [[flow]]'],
  ['[[topology]]', 1, 'write it as [topology]'],
  ['[[flow]]\nname = "x"\n\n[[flow]]\nname = "y"\nto = "z"', 6, 'to = "z" is not allowed: write one of "a"'],
  ['[[flow]]\n[[flow]]', 2, 'two flows named messages'],
  ['[[flow]]\nsize = 5', 2, 'write from 12 to'],
  ['[[flow]]\nqueues = 2\nprotocol = "1.0"', 3, 'publishes to one address'],
  [`${THREE}[[flow]]\nprotocol = "1.0"\naddress = "x"\nstandby = "b"`, 6, 'no standby'],
  [`${THREE}[[fault]]\nat = "1s"\ndo = "kill"\nbroker = "a"\n[[fault]]\ndo = "kill"`, 7, 'at is missing'],
  [`${THREE}[[fault]]\nat = "1s"\ndo = "kill"`, 3, 'strikes nothing'],
  [`${THREE}[[fault]]\nat = "11s"\ndo = "kill"\nbroker = "a"`, 4, 'comes after the run'],
  [`${THREE}shape = "line"\n[[fault]]\nat = "1s"\ndo = "cut"\nlink = "a-c"`, 7, 'which has "a-b", "b-c"'],
  [`${THREE}[[fault]]\nat = "1s"\ndo = "throttle"\nlink = "a-c"\nbandwidth = "2MB"`, 7, 'not a bandwidth'],
  ['[settings]\nrecovery = "landmrk"', 2, 'did you mean landmark?'],
  ['[settings]\nlisten = "1"', 2, 'sets listen itself'],
  ['\n[broker.z]\nzone = "x"', 2, '"z" is not a key of [broker], which takes a'],
  ['[[flow]]\nrate = -1\n[[variant]]\nname = "v"\n[[variant.flow]]\nsize = 20', 2, 'is not a rate'],
  [
    '[[variant]]\nname = "v"\n[[variant.flow]]\n[[variant]]\nname = "w"\n[[variant.flow]]\nack = 1',
    7,
    'ack = 1',
  ],
  ['[[variant]]\nname = "v"\nfault = [{ at = "1s", do = "melt" }]', 3, 'do = "melt" is not allowed'],
  ['[[variant]]\nname = "v"\n[[variant]]\nname = "v"', 4, 'two variants'],
])('the mistake in %j is on line %i', (text, line, problem) => {
  expect(() => read(text)).toThrow(`s.toml line ${line}: `);
  expect(() => read(text)).toThrow(problem);
});

test.each([
  ['line', 'a-b b-c c-d d-e'],
  ['ring', 'a-b b-c c-d d-e e-a'],
  ['tree', 'a-b a-c b-d b-e'],
  ['subnets', 'a-b a-c b-c d-e a-d b-e'],
])('five brokers in the shape %s have the links %s, through the proxy', (shape, links) => {
  const variant = only(`[topology]\nbrokers = 5\nshape = "${shape}"`);
  expect(variant.layout.links.map((link) => link.join('-')).join(' ')).toBe(links);
  expect(shapesLinks(variant)).toBe(true);
});

test('a variant changes only what it names, and the command line overrides both', () => {
  const text = `${THREE}[settings]\nproposers = 1\nzone = "x"\n[[flow]]\nrate = 5\nsize = "1KB"
    consume-arguments = { x-qos-bytes = 200, x-qos-period = 20 }
    [[variant]]\nname = "same"
    [[variant]]\nname = "other"\nsettings = { proposers = 3 }\nbroker.b = { zone = "y" }
    flow = [{ rate = "max", consume-arguments = {} }, { name = "more" }]`;
  const [same, other] = read(text, { durationMs: 4000, settings: { recovery: 'landmark' } }).variants;
  expect(same.flows).toMatchObject([{ rate: 5, size: 1000, deadlineMs: 20 }]);
  expect(other.flows).toMatchObject([
    { rate: Infinity, size: 1000, deadlineMs: undefined },
    { name: 'more' },
  ]);
  expect(other.settings.get('b')).toEqual({ proposers: 3, zone: 'y', recovery: 'landmark' });
  expect([other.durationMs, other.layout.brokers.length]).toEqual([4000, 3]);
});

test('the usual warm-up follows the duration of the command line', () => {
  const warmUpOf = (text, durationMs) => only(text, { durationMs }).warmUpMs;
  expect(warmUpOf(THREE, 500)).toBe(100);
  expect(warmUpOf('duration = "1s"', 60_000)).toBe(1000);
  expect(warmUpOf('warm-up = "2s"', 3000)).toBe(2000);
});

test('cutting off a group leaves the links inside it', () => {
  const { faults } = only(`${THREE}[[fault]]\nat = "1s"\ndo = "cut-one-way"\nbroker = ["a", "b"]`);
  expect(faults[0].ways.map((way) => way.join('>'))).toEqual(['a>c', 'b>c']);
});

test('random faults follow from the seed, and no more than at-once overlap', () => {
  const faultsOf = (seed) => only(BUILT_IN.get('soak'), { seed }).faults;
  const faults = faultsOf(7);
  expect(faults).toEqual(faultsOf(7));
  expect(faults).not.toEqual(faultsOf(8));
  const openAt = (ms) => faults.filter(({ atMs, forMs }) => atMs <= ms && ms < atMs + forMs).length;
  expect(Math.max(...faults.map(({ atMs }) => openAt(atMs)))).toBe(2);
  expect(new Set(faults.map(({ kind }) => kind)).size).toBe(4);
});
