import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { ExpressionError } from '../../../../broker/query/expression.ts';
import { WorkBudget, OverBudget } from '../../../../broker/query/limits.ts';
import { compileXPath, parseXml } from '../../../../broker/query/xpath/index.ts';
import { valueOf } from './evaluate.ts';

describe('XPath', () => {
  const xml = `<r xmlns:p="urn:p" xml:lang="en-GB"><a k="1"><b>1</b><b xml:id="two">2</b></a><?go far?>
    <a xmlns="urn:d"><c xmlns="">x<![CDATA[<y>]]>z</c></a><div>6</div></r>`;
  test.each([
    ['count(//b[1]/following::*)', '4'],
    ['name(//c/preceding::*[1]/@*)', 'xml:id'],
    ['count(//c/preceding::*)', '3'],
    ['count(//@k/following::b)', '2'],
    ['count(/r/@*)', '1'],
    ['count(//d:a/namespace::*)', '3'],
    ['count(//c/namespace::* | //c/namespace::p)', '2'],
    ['//c/namespace::p', 'urn:p'],
    ['concat(count(//a), count(//d:a), count(//d:c))', '110'],
    ['concat(local-name(//d:*), " ", namespace-uri(//d:*))', 'a urn:d'],
    ['concat(count(//c/text()), //c)', '1x<y>z'],
    ['//processing-instruction("go")', 'far'],
    ['id("one two")', '2'],
    ['count(//b[lang("EN")]) + count(//b[lang("e")])', '2'],
    ['r/div div 4 * r/div mod 5', '4'],
    ['- - 2 - -1', '3'],
    ['number("")', 'NaN'],
    ['number("1e3")', 'NaN'],
    ['-1 div 0', '-Infinity'],
    ['1000000 * 1000000 * 1000000 * 1500', '1500000000000000000000'],
    ['-1 div 8000000', '-0.000000125'],
    ['concat(round(2.5), round(-2.5), round(-0.2), ceiling(1.1))', '3-202'],
    ['substring("12345", 1.5, 2.6)', '234'],
    ['substring("12345", 0, 3)', '12'],
    ['substring("12345", 0 div 0, 3)', ''],
    ['substring("12345", -42, 1 div 0)', '12345'],
    ['substring("12345", -1 div 0, 1 div 0)', ''],
    ['concat(string-length("a🌊b"), substring("a🌊b", 2, 1))', '3🌊'],
    ['substring-after("1999/04/01", "/")', '04/01'],
    ['translate("--aaa--", "abca-", "ABCD")', 'AAA'],
    ['//nothing = false()', 'true'],
    ['//nothing != //b', 'false'],
    ['"2" > true()', 'true'],
    ['true() >= //c', 'true'],
    ['//b > //b', 'true'],
  ])('%s is %j', (expression, expected) => {
    expect(valueOf(expression, xml)).toBe(expected);
  });

  test('takes the empty prefix for the namespace of elements, and not of attributes', () => {
    expect(valueOf('/a/b/@k', '<a xmlns="urn:d"><b k="1"/></a>', { '': 'urn:d' })).toBe('1');
  });

  test.each([
    ['', 'expected an expression but found the end at position 1'],
    ['/a[', 'expected an expression but found the end at position 4'],
    ['/a/', 'expected a name but found the end at position 4'],
    ['/a b', 'expected an operator but found "b" at position 4'],
    ['/a[b = "c]', 'a string without an end starts at position 8'],
    ['/a/q:b', 'no namespace is given for the prefix "q" at position 4'],
    ['/a[matches(., "b")]', 'XPath 1.0 has no function "matches" at position 4'],
    ['contains(a)', 'too few arguments for contains() at position 1'],
    ['count(1)', 'expected a node-set but found a number at position 7'],
    ['a | "b"', 'expected a node-set but found a string at position 5'],
    ['up::a', 'unknown axis "up" at position 1'],
    ['a = $b', 'a variable, which nothing can set, at position 5'],
    ['('.repeat(40), 'brackets are nested over 32 deep at position 34'],
    ['a'.repeat(5000), 'the expression passes the limit of 4096 characters at position 4097'],
  ])('refuses bad expression %#, with the position', (expression, problem) => {
    expect(() => compileXPath(expression)).toThrow(problem);
  });

  test('either refuses a text or can evaluate it', () => {
    const word = fc.constantFrom(
      ...'/ // a p:a * [ ] ( ) 1 "s" , | - = and @ .. . :: self text count concat'.split(' '),
    );
    fc.assert(
      fc.property(fc.array(word, { maxLength: 7 }), (words) => {
        try {
          return typeof valueOf(words.join(' '), xml) === 'string';
        } catch (error) {
          return error instanceof ExpressionError;
        }
      }),
      { seed: 1, numRuns: 3000 },
    );
  });

  test.each([
    '//*[count(//*[count(//*[count(//*) > 0]) > 0]) > 0]',
    '//a/following::a/preceding::a/following::a',
    '//a[. = //a[. = //a]]',
    '//a[contains(/, concat(/, "b"))]',
    '//a[translate(/, /, /) = "b"]',
    `//a[${'1 + '.repeat(1000)}1 = 0]`,
  ])('ends costly expression %# at its budget', (expression) => {
    const body = `<r>${'<a>aaaaaaaa</a>'.repeat(500)}</r>`;
    expect(() => compileXPath(expression).matches(parseXml(body), new WorkBudget(body.length))).toThrow(
      OverBudget,
    );
    expect(() => compileXPath(expression).test(body)).toThrow(OverBudget);
  });

  test('tests a text, which needn’t be XML', () => {
    const path = compileXPath('/p:a[b > 1]', new Map([['p', 'urn:p']]));
    const texts = ['<a xmlns="urn:p"><b xmlns="">2</b></a>', '<a><b>2</b></a>', 'plain'];
    expect(texts.map((text) => path.test(text))).toEqual([true, false, false]);
  });
});
