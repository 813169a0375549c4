import { homedir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { SetupError } from '../../../runtime/index.ts';
import { temporaryDirectory } from '../../support/directory.ts';
import { fromFile } from './from-file.ts';

describe('the file is read as people save and type it', () => {
  const plain = 'name = "café"\nlog-level = "warn"\nlandmark = true\nproposers = 3\njoin = ["a:1", "b:2"]\n';
  test.each([
    ['a byte-order mark and CRLF', `\ufeff${plain.replaceAll('\n', '\r\n')}`],
    ['CR alone', plain.replaceAll('\n', '\r')],
    ['UTF-16', Buffer.from(`\ufeff${plain}`, 'utf16le')],
    ['Latin-1', Buffer.from(plain, 'latin1')],
    ['no-break spaces', plain.replace(/^| /gm, '\u00a0').replace(',\u00a0', ', ')],
    ['no quotes', 'name = café # here\nlog-level = warn\nlandmark = True\nproposers = 03\njoin = a:1, b:2'],
    [
      'other spellings',
      'Name = " café "\nLOG_LEVEL = "WARN"\nlandmark = "Yes"\nproposers = "3"\njoin = "a:1, b:2"',
    ],
  ])('%s', async (_, contents) => {
    expect(await fromFile(contents)).toEqual(await fromFile(plain));
  });

  test.each([
    ['max-memory = 1.5GB', { 'max-memory': { bytes: 1.5e9 } }],
    ['Min_Free_Disk = "2 gib"', { 'min-free-disk': { bytes: 2 ** 31 } }],
    ['hand-over-time = 500ms', { 'hand-over-time': 500 }],
    ['hand-over-time = "1.5 Minutes"', { 'hand-over-time': 90_000 }],
  ])('%s', async (line, meant) => {
    expect(await fromFile(line)).toMatchObject(meant);
  });

  test('a password keeps the characters that Windows-1252 has and Latin-1 lacks', async () => {
    const file = Buffer.from('user = "kim"\npassword = "5\x80\x96\x9c\xe9"', 'latin1');
    expect((await fromFile(file)).password).toBe('5€–œé');
  });

  test('~ is the home directory', async () => {
    expect((await fromFile('data = "~/oigy"')).data).toBe(join(homedir(), 'oigy'));
  });
});

test.each([
  ['lisen = "a"', '"lisen" is not a setting: did you mean listen?'],
  ['data_dir = "a"', 'did you mean data?'],
  ['colour = 1', 'the settings are name, data,'],
  ['[broker]\nzone = "a"', 'there are no sections'],
  ['NAME = "b"', 'name is given twice'],
  ['name = "b"', 'given twice'],
  ['listen = [0.0.0.0:7400]', 'put the value of listen in quotes'],
  ['password = a#b', 'put the value of password in quotes'],
  ['hand-over-time = 500', 'hand-over-time 500 is not a time'],
  ['max-memory = 1,5GB', 'is not an amount'],
  ['listen = "0.0.0.0:5672"', 'the default amqp 127.0.0.1:5672 and '],
  ['zone: "a"', 'name = "value"'],
  ['zone =', 'zone has no value'],
  ['zone = “a”', 'typographic'],
  ['data = "C:\\oigy"', 'single quotes'],
  ['proposers = 0', 'proposers 0 is not allowed: write a whole number from 1 to 8'],
  ['recovery = "propser"', 'did you mean proposer?'],
  ['amqp = ":5672"', 'has no host'],
  ['amqp = "amqp://box:5672"', 'is not an address'],
  ['amqp = "10.0.0.256"', 'is not an address'],
  ['join = "0.0.0.0:7400"', "can't be dialled"],
  ['zone = ["a", "b"]', 'is not text'],
])('%j is refused with its line', async (line, advice) => {
  const error = await fromFile(`name = "a"\n# a comment\n${line}\n`).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(SetupError);
  expect(error.message).toMatch(/oigy\.toml line 3: [^\n]+$/);
  expect(error.message).toContain(advice);
});

test.each(['key = "hunter2"', 'password = hunter2', 'password = ["hunter2"]'])(
  "the error for %j doesn't show the secret",
  async (line) => {
    await expect(fromFile(line)).rejects.toThrow(/^(?!.*hunter2).*line 1/);
  },
);

test('any file gives settings or one line of error', async () => {
  const words = [
    'name',
    'join',
    'data',
    'mdns',
    '__proto__',
    '=',
    '=',
    '"',
    '"x"',
    '[',
    ']',
    '{',
    '}',
    '.',
    '\n',
    '1',
    '1979-05-27',
    '\\',
    '\0',
  ];
  const directory = temporaryDirectory();
  const property = fc.asyncProperty(fc.array(fc.constantFrom(...words), { maxLength: 8 }), (parts) =>
    fromFile(parts.join(''), {}, {}, directory).then(
      () => true,
      (error) => error instanceof SetupError && !error.message.includes('\n'),
    ),
  );
  await expect(fc.assert(property, { seed: 1, numRuns: 500 })).resolves.toBeUndefined();
});
