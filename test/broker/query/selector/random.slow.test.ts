import { expect, test } from 'vitest';
import { SelectorError } from '../../../../broker/query/selector/index.ts';
import { seededRandom } from '../../../../runtime/index.ts';
import { evaluate } from './evaluate.ts';

function chooser(seed) {
  const random = seededRandom(seed);
  const pick = (items) => items[random.below(items.length)];
  const some = (items) => Array.from({ length: pick([0, 1, 2, 3, 4, 5, 6, 7]) }, () => pick(items));
  return { pick, some };
}

test('LIKE agrees with a regular expression', () => {
  const { some } = chooser(1);
  const meanings = { '%': '.*', _: '.', '!%': '%', '!!': '!', a: 'a', b: 'b' };
  let matches = 0;
  for (let round = 0; round < 5000; round++) {
    const [parts, s] = [some([...Object.keys(meanings), '%', '%']), some(['a', 'a', 'b', '%', '!']).join('')];
    const expected = new RegExp(`^${parts.map((part) => meanings[part]).join('')}$`).test(s);
    const text = `s like '${parts.join('')}' escape '!'`;
    expect(evaluate(text, { s }), `${text} of ${s}`).toBe(expected);
    matches += Number(expected);
  }
  expect(matches).toBeGreaterThan(250);
});

test('a random tree, written with only the brackets that it needs, has its value', () => {
  const { pick } = chooser(2);
  // Truth is 0, 0.5 or 1 here, and a missing number is NaN. `binds` is how tightly the outermost operator does.
  const within = (part, binds) => (part.binds < binds ? `(${part.text})` : part.text);
  const join = (operand, depth, [mark, binds, apply]) => {
    const [left, right] = [operand(depth - 1), operand(depth - 1)];
    return {
      text: `${within(left, binds)} ${mark} ${within(right, binds + 1)}`,
      binds,
      value: apply(left.value, right.value),
    };
  };
  const leaves = Object.entries({ n: 5, 2: 2, '-3': -3, 0: 0, 1: 1, none: Number.NaN });
  const number = (depth) => {
    const [text, value] = pick(leaves);
    if (depth <= 0 || pick([true, false])) return { text, value, binds: 9 };
    return join(
      number,
      depth,
      pick([
        ['+', 5, (a, b) => a + b],
        ['-', 5, (a, b) => a - b],
        ['*', 6, (a, b) => a * b],
      ]),
    );
  };
  const compared = (holds) => (a, b) => (Number.isNaN(a + b) ? 0.5 : Number(holds(a, b)));
  const comparisons = [
    ['=', 4, compared((a, b) => a === b)],
    ['<', 4, compared((a, b) => a < b)],
    ['>=', 4, compared((a, b) => a >= b)],
  ];
  const condition = (depth) => {
    const kind = depth <= 0 ? 'compare' : pick(['compare', 'not', 'join', 'join']);
    if (kind === 'compare') return join(number, 4, pick(comparisons));
    if (kind === 'join')
      return join(
        condition,
        depth,
        pick([
          ['OR', 1, Math.max],
          ['and', 2, Math.min],
        ]),
      );
    const inner = condition(depth - 1);
    return { text: `NOT ${within(inner, 3)}`, binds: 3, value: 1 - inner.value };
  };
  for (let round = 0; round < 2000; round++) {
    const { text, value } = condition(4);
    expect([text, evaluate(text)]).toEqual([text, value === 0.5 ? null : value === 1]);
  }
});

test('any text is either refused with a position inside it, or can be evaluated', () => {
  const { some } = chooser(3);
  const pieces =
    "n s yes 1 0 08 0x 1e 2.5 . '' ' \" ( ) , - / % = < not and or in like escape between is null \ud800 é".split(
      ' ',
    );
  const wrong = [];
  let accepted = 0;
  for (let round = 0; round < 20_000; round++) {
    const text = some([...pieces, ...pieces.map(() => ' ')]).join('');
    try {
      evaluate(text);
      accepted++;
    } catch (error) {
      if (!(error instanceof SelectorError && error.offset <= text.length)) wrong.push(text);
    }
  }
  expect(wrong).toEqual([]);
  expect(accepted).toBeGreaterThan(1000);
});
