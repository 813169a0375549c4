import fc from 'fast-check';
import { query } from 'json-p3';
import { expect, test } from 'vitest';
import { compileJsonPath } from '../../../../broker/query/jsonpath/index.ts';
import { WorkBudget } from '../../../../broker/query/limits.ts';

const select = (path, value) => compileJsonPath(path).select(value, new WorkBudget(2000));

test('JSONPath selects what json-p3 selects', () => {
  const pick = fc.constantFrom;
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      pick(0, 1, 2, 'a', 'ab', '', true, false, null),
      fc.array(tie('value'), { maxLength: 4 }),
      fc.dictionary(pick('a', 'b', 'c'), tie('value'), { noNullPrototype: true }),
    ),
  }));
  const operand = pick(
    '@',
    '@.a',
    '@[0]',
    '$[0]',
    '1',
    '"ab"',
    'null',
    'length(@)',
    'count(@.*)',
    'value(@..b)',
  );
  const basic = fc.oneof(
    fc.tuple(operand, pick('==', '!=', '<', '<=', '>', '>='), operand).map((parts) => parts.join(' ')),
    pick('@.a', '!@.b', '@..c', '@[?@ > 1]', 'search(@.a, "^a.?$")', 'search(@.b, "b")'),
  );
  const filter = fc.oneof(
    basic.map((one) => `?${one}`),
    fc.tuple(basic, pick('&&', '||'), basic).map(([a, and, b]) => `?${a} ${and} !(${b})`),
  );
  const bound = pick('', '0', '1', '-1', '-2', '9', '-9');
  const slice = fc.tuple(bound, bound, pick('1', '2', '-1', '-2', '0')).map((parts) => parts.join(':'));
  const selectors = fc.array(fc.oneof(pick('"a"', '"b"', '*', '0', '-1'), slice, filter), {
    minLength: 1,
    maxLength: 2,
  });
  const segment = fc.tuple(pick('', '..'), selectors).map(([dots, some]) => `${dots}[${some.join(',')}]`);
  const roots = fc.array(value, { minLength: 3, maxLength: 5 });
  fc.assert(
    fc.property(fc.array(segment, { minLength: 1, maxLength: 2 }), roots, (segments, root) => {
      const path = `$${segments.join('')}`;
      expect(select(path, root)).toEqual(query(path, root).values());
    }),
    { seed: 1, numRuns: 500 },
  );
});
