import { describe, expect, test } from 'vitest';
import { compileJsonPath, parseJson } from '../../../../broker/query/jsonpath/index.ts';
import { WorkBudget, OverBudget } from '../../../../broker/query/limits.ts';

const select = (path, value) => compileJsonPath(path).select(value, new WorkBudget(2000));
const utf16 = (text) => Buffer.from(text, 'utf16le');

describe('JSONPath', () => {
  test.each([
    ['$[?match(@, "[A-C]\\\\p{Ll}+")]', ['Bär', 'Dur', 'xBär'], ['Bär']],
    ['$[?match(@, "a|b.")]', ['a', 'ab', 'b🌊', 'b\r'], ['a', 'b🌊']],
    ['$[?search(@, "^b{2,3}")]', ['bb', 'abb', 'b'], ['bb']],
    ['$[?search(@, $[0])]', ['b+', 'abb', 'c', 1], ['b+', 'abb']],
    ['$[?search(@, $[0])]', ['(', '(('], []],
    ['$[?match(@, "(a+)+b")]', ['a'.repeat(200)], []],
    ['$[?length(@) == 1]', ['🌊', 'ab'], ['🌊']],
    ['$[?@ > "\uffff"]', ['🌊', 'a'], ['🌊']],
    ['$[?@.length || @.constructor]', [[1], {}, 'a'], []],
  ])('%s on %j', (path, value, expected) => {
    expect(select(path, value)).toEqual(expected);
  });

  test.each([
    ['a.b', /at position 1$/],
    ['$.a[?@.b = 1]', /^[^(]* at position 10$/],
    ['$.a[', /at position 5$/],
    [`$[?${Array(17).fill('match(@,"a")').join('||')}]`, /over 16 calls .* at position 228$/],
    ['$[?nope(@)]', /nope.* at position 4$/],
    ['$[?@.* == 1]', /not comparable at position 4$/],
    ['$[?length(@)]', /must be compared at position 4$/],
    ['$[?match(@, "\\\\d")]', /expected an I-Regexp.* at position 14$/],
    ['$[?match(@, "(a{100}){100}")]', /expected an I-Regexp/],
    [`$[?${'('.repeat(40)}@${')'.repeat(40)}]`, /nested over 32 deep at position 35$/],
  ])('refuses %s, with the position', (path, problem) => {
    expect(() => compileJsonPath(path)).toThrow(problem);
  });

  test.each([
    '$..[?count($..[?count($..*) > 0]) > 0]',
    `$${'[0,0,0,0]'.repeat(20)}`,
    '$..[?search($[1], $[2])]',
  ])('ends %s at its budget', (path) => {
    const deep = JSON.parse(`${'['.repeat(100)}${']'.repeat(100)}`);
    expect(() => select(path, [deep, 'a'.repeat(1000), '(a?){500}b'])).toThrow(OverBudget);
  });

  test('reads a BOM and UTF-16, and bounds depth and nodes outside strings', () => {
    expect(parseJson(Buffer.from('\ufeff["ü"]'))).toEqual(['ü']);
    expect(parseJson(utf16('["ü"]'))).toEqual(['ü']);
    expect(parseJson(`"\\"${'['.repeat(300)}"`)).toHaveLength(301);
    expect(() => parseJson('['.repeat(257))).toThrow('nested over 256 deep');
    expect(() => parseJson(`[${'0,'.repeat(250_000)}0]`)).toThrow('over 250000 nodes');
    expect(() => parseJson('{"a": }')).toThrow('malformed JSON');
  });
});
