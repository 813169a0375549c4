import * as v from 'valibot';
import { expect, test } from 'vitest';
import { anObject, checkShape, wholeNumber } from '../../../runtime/shapes/index.ts';

const schema = v.pipe(
  anObject,
  v.strictObject({
    password: v.string(),
    port: v.optional(v.pipe(v.number(), v.minValue(1, 'must be at least 1')), 5672),
    queues: v.optional(v.array(v.object({ name: v.string() }))),
  }),
);
const check = (value: unknown) => checkShape(schema, value, 'the file', (message) => new RangeError(message));

test('a value of the right shape comes back with its defaults', () => {
  expect(check({ password: 'x' })).toEqual({ password: 'x', port: 5672 });
});

test.each([
  [[], 'the file must be an object'],
  [null, 'the file must be an object'],
  [new Date(0), 'the file must be an object'],
  [{}, 'password is missing'],
  [{ password: 1234 }, 'password must be a string'],
  [{ password: 'x', port: 0 }, 'port must be at least 1'],
  [{ password: 'x', queues: {} }, 'queues must be a list'],
  [{ password: 'x', queues: [{ name: 'a' }, {}] }, 'queues.1.name is missing'],
  [{ password: 'x', prot: 1 }, 'prot is not a known field'],
])('%j is refused: %s', (value, message) => expect(() => check(value)).toThrow(new RangeError(message)));

test('a whole number has inclusive bounds, and one message for every mistake', () => {
  const read = (value: unknown) => checkShape(wholeNumber(1, 8), value, 'n', (message) => new Error(message));
  expect([1, 8].map(read)).toEqual([1, 8]);
  for (const value of [0, 9, 1.5, '2'])
    expect(() => read(value)).toThrow('n must be a whole number from 1 to 8');
});
