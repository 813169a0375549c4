import { expect, test } from 'vitest';
import { compileTemplate } from '../../../../features/spaces/model/template.ts';

const compile = (template) => compileTemplate(template, () => expect.unreachable());
const type = ($type) => ({ $type });

test.for([
  [1, [1], [1.5, '1', true, [1]]],
  [0, [0, -0], [false, null, '']],
  [null, [null], [0, {}, 'null']],
  [type('integer'), [1, -0, 1e20], [1.5, '1']],
  [type('number'), [1, 1.5], ['1', null]],
  [type('boolean'), [false], [0]],
  [type('string'), [''], [null]],
  [type('array'), [[], [1]], [{}, 'ab']],
  [type('object'), [{}, { a: 1 }], [[], null]],
  [type('any'), [null, [], 0], []],
  [[1, type('string')], [[1, 'a']], [[1], [1, 'a', 2], { 0: 1, 1: 'a', length: 2 }]],
  [{ a: 1, b: type('any') }, [{ b: null, a: 1 }], [{ a: 1 }, { a: 1, b: 2, c: 3 }]],
  [{ constructor: type('any') }, [{ constructor: 1 }], [{ other: 1 }]],
  [{ $value: type('any') }, [type('any')], [1]],
])('the field %j', ([field, matching, others]) => {
  const { matches } = compile([field]);
  expect([...matching, ...others].filter((value) => matches([value]))).toEqual(matching);
});
