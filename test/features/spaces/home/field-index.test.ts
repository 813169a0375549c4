import fc from 'fast-check';
import { expect, test } from 'vitest';
import { FieldIndex } from '../../../../features/spaces/home/field-index.ts';
import { compileTemplate } from '../../../../features/spaces/model/template.ts';

const compile = (template) => compileTemplate(template, () => expect.unreachable());
const type = ($type) => ({ $type });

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
