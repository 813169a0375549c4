import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { BodyError, WorkBudget } from '../../../../broker/query/limits.ts';
import { compileXPath, parseXml } from '../../../../broker/query/xpath/index.ts';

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
