import { expect, test } from 'vitest';
import { SetupError, seededRandom } from '../../../runtime/index.ts';
import { BUILT_IN, read } from './read.ts';

test('a damaged scenario is read, or refused with its line', () => {
  const random = seededRandom(1);
  const pick = (items) => items[random.below(items.length)];
  const values = [
    '0',
    '-1',
    '1e99',
    'nan',
    '""',
    '[]',
    '[[]]',
    '{}',
    '{ a = {} }',
    'true',
    '"a"',
    '"1ms"',
    '2020-01-01',
  ];
  let refused = 0;
  for (let round = 0; round < 1000; round++) {
    const lines = pick([...BUILT_IN.values()]).split('\n');
    const at = random.below(lines.length);
    lines[at] = pick([lines[at].replace(/=.*/, `= ${pick(values)}`), lines[at].slice(1), pick(lines), '']);
    try {
      read(lines.join('\n'));
    } catch (error) {
      if (!(error instanceof SetupError && /^s\.toml line \d+: /.test(error.message))) throw error;
      refused++;
    }
  }
  expect(refused).toBeGreaterThan(300);
});
