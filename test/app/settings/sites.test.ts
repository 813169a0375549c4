import { expect, test } from 'vitest';
import { loadSettings, meteredOf } from '../../../app/settings/index.ts';
import { fromFile } from './from-file.ts';

const given = (flags, environment = {}) => loadSettings(flags, environment);

test.each([
  [{ mobile: true }, 'ferry'],
  [{ mobile: true, subnet: 'default' }, 'ferry'],
  [{ mobile: true, subnet: 'Fleet' }, 'fleet'],
  [{}, 'default'],
])('with %j, the broker Ferry is at the site %s', async (flags, subnet) => {
  expect(await given({ name: 'Ferry', ...flags })).toMatchObject({ subnet });
});

test.each([
  [undefined, []],
  [true, true],
  ['Yes', true],
  ['off', []],
  ['Centre, north camp', ['centre', 'north camp']],
  [
    ['centre', 'sat.example'],
    ['centre', 'sat.example', 'sat.example:7400'],
  ],
  ['192.0.2.7:7401', ['192.0.2.7:7401']],
])('metered %j means %j', async (metered, links) => {
  expect(meteredOf(await given({ metered, join: 'sat.example,192.0.2.7:7401' }))).toEqual(links);
});

const CAMP = { site: 'north camp', bytes: 2e9 };

test('a budget is for every link or for one, in flags, variables and the file', async () => {
  const both = [{ site: undefined, bytes: 500e6 }, CAMP];
  const all = await Promise.all([
    given({ 'link-budget': ['500MB', 'North Camp=2GB'] }),
    given({}, { OIGY_LINK_BUDGET: '500 MB, north camp = 2gb' }),
    fromFile('link-budget = ["500MB", "north camp=2GB"]'),
    fromFile('link-budget = 500MB'),
    fromFile('[link-budget]\n"north camp" = "2GB"'),
  ]);
  expect(all.map((settings) => settings['link-budget'])).toEqual([both, both, both, [both[0]], [CAMP]]);
});

test.each([
  [{ 'link-budget': '500' }, '--link-budget "500" is not a size'],
  [{ 'link-budget': '2mbit' }, 'is not a size'],
  [{ 'link-budget': '0' }, 'leave it out for no budget'],
  [{ 'link-budget': 'camp=lots' }, 'has an entry for "camp" that is not a size'],
  [{ 'link-budget': '=5MB' }, 'has an entry for "" that is empty'],
  [{ 'link-budget': 'camp=1GB,Camp=2GB' }, 'names "camp" twice'],
  [{ 'link-budget': '1GB,2GB' }, 'two sizes without a site'],
  [{ metered: 'true,camp' }, 'is both a switch and a list'],
  [{ mobile: 'boat' }, 'write true or false'],
])('%j is refused', (flags, reason) => expect(given(flags)).rejects.toThrow(reason));
