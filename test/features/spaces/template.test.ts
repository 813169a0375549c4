import fc from 'fast-check';
import { expect, test } from 'vitest';
import { FieldIndex } from '../../../features/spaces/home/field-index.ts';
import { JobQueue } from '../../../features/spaces/home/job-queue.ts';
import { compileTemplate } from '../../../features/spaces/model/template.ts';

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

test('the index finds what a search of all tuples finds, in the same order', () => {
  const scalar = fc.constantFrom(0, -0, 1, '1', 'a', true, null);
  const nesting = (leaf) =>
    fc.oneof(leaf, leaf, fc.array(leaf, { maxLength: 2 }), fc.dictionary(fc.constantFrom('a', 'b'), leaf));
  const tuple = fc.array(nesting(scalar), { maxLength: 2 });
  const template = fc.array(nesting(fc.oneof(scalar, fc.constant(type('any')))), { maxLength: 2 });
  const turned = (field) =>
    field?.constructor === Object ? Object.fromEntries(Object.entries(field).reverse()) : field;
  const stays = fc.array(fc.tuple(tuple, fc.boolean()), { maxLength: 60, size: 'max' });
  const property = fc.property(stays, fc.array(template), (tuples, templates) => {
    const lookup = new FieldIndex();
    const items = tuples.map(([tuple, stays]) => ({ tuple, stays }));
    for (const item of items) lookup.add(item);
    for (const item of items) if (!item.stays) lookup.remove(item);
    for (const each of [...templates, ...items.map(({ tuple }) => tuple.map(turned))].map(compile)) {
      const matching = (among) =>
        Array.from(among)
          .filter(({ tuple }) => each.matches(tuple))
          .map((item) => items.indexOf(item));
      expect(matching(lookup.candidates(each))).toEqual(matching(items.filter(({ stays }) => stays)));
    }
  });
  fc.assert(property, { seed: 1, numRuns: 60 });
});

test('a lookup by value is given only the tuples with that value, however many there are', () => {
  const lookup = new FieldIndex();
  for (let at = 0; at < 10_000; at++) lookup.add({ tuple: ['job', at, { at: [at, 0] }] });
  for (const template of [
    ['job', 77, type('any')],
    ['job', type('any'), { at: [77, 0] }],
  ])
    expect(Array.from(lookup.candidates(compile(template)))).toMatchObject([
      { tuple: ['job', 77, { at: [77, 0] }] },
    ]);
});

test('a long job is done in slices, and the next waits for its end', () => {
  let nowMs = 0;
  const turns = [];
  const steps = [];
  const worker = new JobQueue({ now: () => nowMs, nextTurn: (task) => turns.push(task) }, () => 4);
  function* job(name, length) {
    for (let step = 0; step < length; step++) {
      nowMs++;
      yield void steps.push(name);
    }
  }
  worker.add(job('a', 9));
  worker.add(job('b', 2));
  const slices = [];
  while (turns.length > 0) {
    turns.shift()();
    slices.push(steps.splice(0).join(''));
  }
  expect(slices).toEqual(['aaaa', 'aaaa', 'abb']);
});
