import fc from 'fast-check';
import { expect, test } from 'vitest';
import { nameTest } from '../../../../broker/core/access/pattern.ts';

test("random patterns match as JavaScript's own do", () => {
  const repeat = fc.constantFrom('', '', '*', '+', '?', '*?', '{2}', '{0,2}', '{2,}', '{0}');
  const joined = (...parts) => fc.tuple(...parts).map((texts) => texts.join(''));
  const { look, sequence } = fc.letrec((tie) => ({
    look: joined(fc.constantFrom('(?=', '(?!', '(?<=', '(?<!'), tie('choice'), fc.constant(')')),
    term: fc.oneof(
      { maxDepth: 2 },
      joined(fc.constantFrom('a', 'b', '.', '\\.', '[^a]', '\\w'), repeat),
      fc.constantFrom('^', '$', '\\b', '\\B'),
      joined(fc.constantFrom('(', '(?:'), tie('choice'), fc.constant(')'), repeat),
      tie('look'),
    ),
    sequence: fc.array(tie('term'), { maxLength: 3 }).map((terms) => terms.join('')),
    choice: fc.array(tie('sequence'), { minLength: 1, maxLength: 2 }).map((branches) => branches.join('|')),
  }));
  const names = fc.array(fc.string({ unit: fc.constantFrom('a', 'b', '.'), maxLength: 5 }), { minLength: 8 });
  fc.assert(
    fc.property(joined(sequence, look, sequence), names, (pattern, tried) => {
      const reference = new RegExp(pattern);
      expect(tried.filter(nameTest(pattern))).toEqual(tried.filter((name) => reference.test(name)));
    }),
    { numRuns: 2000, seed: 1 },
  );
});
