import { expect, test } from 'vitest';
import { Message, MessageFormat, NO_TTL } from '../../../../broker/model/index.ts';
import { matcherOf } from '../../../../broker/query/selector/index.ts';
import { parseSelector } from '../../../../broker/query/selector/parser.ts';
import { encodeProperties } from '../../../../broker/codec/amqp091/index.ts';
import { evaluate } from './evaluate.ts';

test.each([
  [
    true,
    [
      '',
      'yes',
      'n = 5.0',
      'n <> 4 and not f >= 3',
      "s = 'it''s'",
      '1 + 2 * 3 = 7',
      '7 - 2 - 1 = 4',
      '7 / 2 = 3',
    ],
  ],
  [
    true,
    [
      '7 / 2.0 = 3.5',
      '-n = -5',
      '0x10 = 020',
      '1e1 = 10L',
      '.5f = 0.5',
      'big > 4611686018427387904',
      'nan <> nan',
    ],
  ],
  [
    true,
    [
      '"a-b" = größe.x',
      'n between 5 and 6',
      'n not between 1 and 4',
      "s in ('a', 'it''s')",
      'n NoT iN (1, 2)',
    ],
  ],
  [
    true,
    ['none is null', 'n is not null', 'none = 1 or yes', 'yes or false and false', 'yes = true', "s > 'a'"],
  ],
  [
    true,
    ["s like 'i_%s'", "'5%' like '5!%' escape '!'", "'😀' like '_'", "'a\nb' like 'a%'", "s not like 'I%'"],
  ],
  [
    false,
    [
      'N = 5 and false',
      "n = '5'",
      "n <> '5'",
      'yes > false',
      "n like '5'",
      "'5x' like '5!%' escape '!'",
      'nan = nan',
    ],
  ],
  [
    null,
    ['none', 'not none', 'none = none', 'none <> 1', 'n + none > 0', "none in ('a')", "none not like 'a'"],
  ],
  [
    null,
    [
      'none between 1 and 2',
      'none = 1 and yes',
      'none = 1 or false',
      'n / 0 = 1',
      's + 1 = 1',
      'not n',
      'constructor',
    ],
  ],
])('these are %s: %j', (expected, texts) => {
  expect(texts.filter((text) => evaluate(text) !== expected)).toEqual([]);
});

test.each([
  ['a = ', 'expected a name or a value at position 5'],
  ['a = 1 b', 'expected an operator or the end at position 7'],
  ['a = b = c', 'expected an operator or the end at position 7'],
  ['(a = 1', 'expected ")" at position 7'],
  ["a = 'b", 'a quoted string without an end starts at position 5'],
  ['a # 1', 'unexpected "#" at position 3'],
  ['a = 1x', 'a malformed number at position 5'],
  ['a = 09', 'a malformed octal number at position 5'],
  ['a = 99999999999999999999', 'an integer of over 64 bits at position 5'],
  ['a not 1', 'expected BETWEEN, IN or LIKE at position 7'],
  ['a like b', 'expected a pattern in single quotes at position 8'],
  ["a like 'b' escape 'cd'", 'expected exactly one escape character at position 19'],
  ["a like 'b!' escape '!'", 'the escape character ends the pattern at position 8'],
  ['a + 1', 'expected a condition, not a number, at position 1'],
  ["a and 'b'", 'expected a condition, not a string, at position 7'],
  ['('.repeat(2000), 'the nesting passes 32 levels at position 33'],
  ['-'.repeat(2000), 'the nesting passes 32 levels at position 33'],
  ['not '.repeat(1000), 'the nesting passes 32 levels at position 129'],
  [' '.repeat(4097), 'the selector passes the limit of 4096 characters at position 4097'],
])('error %#', (text, message) => {
  expect(() => parseSelector(text)).toThrow(message);
});

test('neither a long chain nor a pattern that makes backtracking explode is a problem', () => {
  expect(evaluate(`${'1+'.repeat(2000)}1 = 2001`)).toBe(true);
  expect(evaluate(`s like '${'%a'.repeat(200)}b'`, { s: 'a'.repeat(20_000) })).toBe(false);
});

test("names are a message's headers and JMS's fields", () => {
  const headers = new Map([
    ['byte', { type: 'b', value: 3 }],
    ['x-note', { type: 'S', value: Buffer.from('n') }],
    ['bytes', { type: 'x', value: Buffer.alloc(1) }],
  ]);
  const properties = encodeProperties({
    headers,
    type: 't',
    messageId: 'ID:m',
    correlationId: 'c',
    timestamp: 2n,
    deliveryMode: 2,
  });
  const message = new Message(
    MessageFormat.amqp091,
    '',
    '',
    true,
    0,
    NO_TTL,
    properties,
    Buffer.from('body'),
  );
  const texts = [
    `byte / 2 = 1 and "x-note" = 'n' and bytes is not null and not bytes = bytes`,
    "JMSType = 't' and JMSMessageID = 'ID:m' and JMSCorrelationID = 'c'",
    "JMSTimestamp = 2000 and JMSPriority = 4 and JMSDeliveryMode = 'PERSISTENT'",
  ];
  expect(texts.filter((text) => !matcherOf(text)(message))).toEqual([]);
  expect(['none = 1', 'none <> 1', 'byte'].filter((text) => matcherOf(text)(message))).toEqual([]);
});
