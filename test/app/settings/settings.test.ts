import { expect, test } from 'vitest';
import {
  formatAddress,
  loadSettings,
  misspeltVariables,
  settingsFromOptions,
} from '../../../app/settings/index.ts';
import { fromFile } from './from-file.ts';

test('by default everything is on loopback', async () => {
  const { amqp, listen, http, ...rest } = await loadSettings({}, {});
  expect([amqp, ...listen, http].map(formatAddress)).toEqual([
    '127.0.0.1:5672',
    '127.0.0.1:7400',
    '127.0.0.1:15672',
  ]);
  expect(rest).toMatchObject({
    recovery: 'proposer',
    proposers: 2,
    join: [],
    user: undefined,
    key: undefined,
  });
});

test('flags override the environment, which overrides the file', async () => {
  const file = 'name = "file"\nzone = "file"\nsubnet = "file"\njoin = ["x"]\nmdns = false';
  const environment = { OIGY_NAME: 'env', OIGY_ZONE: 'Env', OIGY_SUBNET: '', OIGY_JOIN: 'y:1, z' };
  const settings = await fromFile(file, { name: 'flag' }, environment);
  expect(settings).toMatchObject({ name: 'flag', zone: 'env', subnet: 'file', mdns: false });
  expect(settings.join.map(formatAddress)).toEqual(['y:1', 'z:7400']);
});

test('a misspelt variable is noticed, and those of other programs are not', () => {
  const environment = { OIGY_LISEN: '1', OIGY_LOG_LEVEL: 'warn', OIGY_CONFIG: 'x', OIGY_SERVICE_HOST: 'x' };
  expect(misspeltVariables(environment)).toEqual([{ variable: 'OIGY_LISEN', meant: 'OIGY_LISTEN' }]);
});

test.each([
  [{ join: [undefined] }, 'join undefined is not text'],
  [{ proposers: 3n }, 'proposers 3n is not text'],
])("a program's value that has no JSON is named too: %o", (options, reason) => {
  expect(() => settingsFromOptions(options)).toThrow(reason);
});
