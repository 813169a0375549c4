import fc from 'fast-check';
import { query } from 'json-p3';
import { describe, expect, test } from 'vitest';
import { compileJsonPath, parseJson } from '../../../broker/query/jsonpath/index.ts';
import { BodyError, WorkBudget, OverBudget } from '../../../broker/query/limits.ts';
import { compileXPath, parseXml } from '../../../broker/query/xpath/index.ts';

const says = (body, expression) =>
  compileXPath(expression).matches(parseXml(body), new WorkBudget(body.length));
const declared = (encoding, text) => `<?xml version="1.0" encoding="${encoding}"?>\r\n<a>${text}</a>`;
const utf16 = (text) => Buffer.from(text, 'utf16le');

describe('XML', () => {
  test.each([
    ['UTF-8 with a BOM', Buffer.from('\ufeff<a>Zürich</a>'), 'Zürich'],
    ['UTF-16LE with a BOM', utf16(`\ufeff${declared('UTF-16', 'Zürich 🌊')}`), 'Zürich 🌊'],
    ['UTF-16BE with a BOM', utf16(`\ufeff${declared('UTF-16', 'Zürich')}`).swap16(), 'Zürich'],
    ['UTF-16LE without one', utf16(declared('UTF-16LE', 'Zürich')), 'Zürich'],
    ['UTF-16BE without one', utf16(declared('UTF-16BE', 'Zürich')).swap16(), 'Zürich'],
    ['UTF-8 that claims to be UTF-16', Buffer.from(declared('utf-16', 'Zürich')), 'Zürich'],
    ['Latin-1', Buffer.from(declared('ISO-8859-1', 'Zürich'), 'latin1'), 'Zürich'],
    ['windows-1252', Buffer.from(declared('windows-1252', '\x80 ü'), 'latin1'), '€ ü'],
    ['Shift JIS', Buffer.from(declared('Shift_JIS', '\x92\xc3\x94\x67'), 'latin1'), '津波'],
    ['a string, whatever it declares', declared('ISO-8859-1', 'Zürich'), 'Zürich'],
    ['references', '<a>&lt;&amp;&#252;&#x1F30A;</a>', '<&ü🌊'],
    ['CDATA', '<a>x<![CDATA[<b>&amp;]]]]><![CDATA[>]]></a>', 'x<b>&amp;]]>'],
    ['line ends', '<a>x\r\ny\rz</a>', 'x\ny\nz'],
    [
      'a document type',
      `<!DOCTYPE a SYSTEM "a.dtd" [<!ENTITY b "]>"><!-- it's -->]> <a>x</a> <!--end-->`,
      'x',
    ],
    ['names beyond ASCII', '<a><größe\n>x</größe ></a>', 'x'],
  ])('reads %s', (_name, body, text) => {
    expect(says(body, `/a = "${text}"`)).toBe(true);
  });

  test.each([
    ['', 'expected an element at character 1'],
    ['{"a": 1}', 'text outside the root element'],
    ['<a><b></a>', 'expected </b> at character 7'],
    ['<a></ab>', 'expected </a> at character 4'],
    ['<a>', "<a> isn't closed"],
    ['<a/><a/>', 'a second root element'],
    ['<a b="1" b="2"/>', 'a second attribute b'],
    ['<a b=1/>', 'expected a quote at character 6'],
    ['<a><p:b xmlns:p="u"/><p:b/></a>', "the prefix p isn't declared"],
    ['<a>R&D</a>', 'a "&" that starts no reference at character 5'],
    ['<a>&#0;</a>', 'a character that XML forbids'],
    ['<!DOCTYPE a [<!ENTITY b "c"><!ENTITY d "&b;&b;">]><a>&d;</a>', "the entity &d; isn't expanded"],
    ['<!DOCTYPE a [<!ENTITY b SYSTEM "other.xml">]><a>&b;</a>', "the entity &b; isn't expanded"],
    [Buffer.from('<a>\xfc</a>', 'latin1'), "the body isn't valid utf-8"],
    [Buffer.from(declared('klingon', '')), 'the encoding klingon is unknown'],
    ['<a>'.repeat(257), 'elements are nested over 256 deep'],
    [`<a>${'<b/>'.repeat(250_000)}</a>`, 'the body has over 250000 nodes'],
    [Buffer.alloc(4 * 1024 * 1024 + 1), 'the body is over 4194304 bytes'],
  ])('refuses bad body %#, and says why', (body, problem) => {
    expect(() => parseXml(body)).toThrow(problem);
  });

  test('makes spaces of the line ends and tabs in an attribute, but not of references to them', () => {
    expect(says('<a b="ü\r\n\t🌊&#10;"/>', '/a/@b = "ü  🌊\n"')).toBe(true);
  });

  test('either parses a text or says why not', () => {
    const piece = fc.constantFrom(
      ...'<a <p:a > /> </a> < & &lt; " = xmlns:p <!-- --> <![CDATA[ ]]> <? ?> <!DOCTYPE [ ] x'.split(' '),
      ' ',
    );
    const outcome = (text) => {
      try {
        return parseXml(text).nodes.length > 1;
      } catch (error) {
        return error instanceof BodyError;
      }
    };
    fc.assert(
      fc.property(
        fc.array(piece),
        (pieces) => outcome(pieces.join('')) && outcome(`<a>${pieces.join('')}</a>`),
      ),
      { seed: 1, numRuns: 1000 },
    );
  });
});

const select = (path, value) => compileJsonPath(path).select(value, new WorkBudget(2000));

describe('JSONPath', () => {
  test('selects what json-p3 selects', () => {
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
