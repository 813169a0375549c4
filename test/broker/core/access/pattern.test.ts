import { describe, expect, test } from 'vitest';
import { nameTest } from '../../../../broker/core/access/pattern.ts';

test.each([
  ['^(?!amq\\.).*', ['orders', 'amq', 'x.amq.y'], ['amq.', 'amq.gen-1']],
  ['^(?!amq\\.|celery(ev)?\\.).+', ['celeryx.'], ['celery.a', 'celeryev.a', '']],
  ['^((?!secret).)*$', ['open', 'secre'], ['a.secret.b']],
  ['(?<!\\.dlq)$', ['jobs', 'jobs.dlq.old'], ['jobs.dlq']],
  ['^(?=.*\\d)(?!tmp)[[:alnum:]]{2,3}\\Z', ['a1', 'ab1'], ['abc', '1', 'abc1']],
  ['(?i)^(?!AMQ)(?-i:x)?\\p{Ll}', ['éa', 'xa'], ['amq', 'Amq']],
  ['^(?!\\Qa.(?!\\E)[]a(?!]', ['a', ']', '('], ['a.(?!', 'b']],
  ['^(?!.*\\.key$)', ['a.keys'], ['a.key', 'a.key\n']],
  ['^[(?!]\\(?!', ['?!', '((!'], ['a']],
  // A backtracking matcher would never finish these.
  ['^(?!(a+)+$)(?=(a|aa)*!)', [`${'a'.repeat(250)}!`], [`${'a'.repeat(250)}?`]],
  [`${'(?=(?:.*'.repeat(40)}b${')+)'.repeat(40)}`, [`${'a'.repeat(250)}b`], ['a'.repeat(255)]],
])('%s', (pattern, matched, unmatched) => {
  const matches = nameTest(pattern);
  expect([...matched, ...unmatched].filter(matches)).toEqual(matched);
});

test.each(['(?!a', '(?!a)\\1', '(?!.{1000}.{1000}.{1000})', '(?!a)(?:(?:(?:(?:)))){1000}'])(
  '%s is refused',
  (pattern) => {
    expect(() => nameTest(pattern)).toThrow(/^invalid pattern/);
  },
);

describe('permission patterns', () => {
  test.each([
    ['', 'a', false],
    ['^$', 'a', false],
    ['log', 'a.log.b', true],
    ['^log', 'a.log.b', false],
    ['^(amq\\.gen.*|amq\\.default)$', 'amq.default', true],
    ['^(a+)+$', `${'a'.repeat(250)}!`, false],
  ])('%j on %j', (pattern, name, expected) => {
    const matches = nameTest(pattern);
    expect([matches(name), matches(name)]).toEqual([expected, expected]);
  });

  test.each(['(', '^(?!amq', '(a)\\1', 'a'.repeat(1025), '.{1000}'.repeat(3)])('%# is refused', (pattern) => {
    expect(() => nameTest(pattern)).toThrow(/^invalid pattern/);
  });
});
