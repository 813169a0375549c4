import { DOMParser } from '@xmldom/xmldom';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import reference from 'xpath';
import { NAMESPACES, valueOf } from './evaluate.ts';

const pick = (...choices) => fc.constantFrom(...choices);
const joined = (...parts) =>
  fc
    .tuple(...parts.map((part) => (typeof part === 'string' ? fc.constant(part) : part)))
    .map((texts) => texts.join(''));

function element(depth) {
  const leaf = pick('1', '2', ' 3 ', 'x y', '&lt;', '<!--2-->', '<?t 1?>');
  const children = fc.array(depth === 0 ? leaf : fc.oneof(leaf, element(depth - 1), element(depth - 1)), {
    minLength: Math.min(depth, 2),
    maxLength: 3,
  });
  const attributes = pick('', ' k="1"', ' k="2" p:k="x"', ' m="x y" k="3"');
  return fc
    .tuple(pick('a', 'a', 'b', 'p:a'), attributes, children)
    .map(([name, own, inner]) => `<${name}${own}>${inner.join('')}</${name}>`);
}
const documents = joined('<a xmlns:p="urn:p">', element(2), element(2), '</a>');

// What this leaves out is in the table below, with values from the recommendation.
const axes = pick(
  ...['', '', '', 'descendant::', 'descendant-or-self::', 'self::', 'following-sibling::'],
  ...['preceding-sibling::'],
);
function expressions(depth) {
  const inner = depth === 0 ? undefined : expressions(depth - 1);
  const simple = pick('', '', '', '[1]', '[2]', '[last()]', '[position() > 1]', '[@k]');
  const predicate = inner ? fc.oneof(simple, joined('[', inner.any, ']')) : simple;
  const step = fc.oneof(
    { weight: 5, arbitrary: joined(axes, pick('a', 'a', 'b', 'p:a', '*', '*', 'p:*'), predicate) },
    joined(pick('text()', 'node()', 'comment()', 'ancestor::a', 'ancestor-or-self::b', 'parent::a'), simple),
  );
  const path = joined(
    pick('', '//', '//', './/', '/a/'),
    fc.oneof(step, joined(step, pick('/', '//'), step)),
    pick('', '', '', '/@k', '/@p:k', '/..'),
  );
  const nodes = fc.oneof(path, path, joined('(', path, ' | ', path, ')', simple));
  const atom = fc.oneof(nodes, nodes, pick('1', '2', '2.5', '"1"', '"x y"', '"x"', 'true()'));
  if (inner === undefined) return { nodes, any: atom };
  const operator = pick(' = ', ' != ', ' and ', ' or ', ' + ', ' * ', ' - ');
  const any = fc.oneof(
    atom,
    joined('(', inner.any, operator, inner.any, ')'),
    joined('(', inner.any, pick(' < ', ' >= '), 'number(', inner.any, '))'),
    joined(pick('count(', 'sum(', 'name('), inner.nodes, ')'),
    joined(pick('not(', 'string-length(', 'normalize-space(', 'floor(', 'number('), inner.any, ')'),
    joined(
      pick('contains(', 'starts-with(', 'concat(', 'substring-before('),
      inner.any,
      ',(',
      inner.any,
      '))',
    ),
  );
  return { nodes, any };
}

test('XPath gives what the xpath package gives', () => {
  const { nodes, any } = expressions(2);
  const asked = fc.oneof(any, joined('count(', nodes, ')'), joined('(', nodes, ')[last()]'));
  fc.assert(
    fc.property(documents, fc.array(asked, { minLength: 10, maxLength: 10 }), (xml, texts) => {
      const node = new DOMParser().parseFromString(xml, 'text/xml');
      for (const text of texts) {
        const expected = reference.parse(text).evaluateString({ node, namespaces: NAMESPACES });
        expect([text, valueOf(text, xml)]).toEqual([text, expected]);
      }
    }),
    { seed: 1, numRuns: 150, endOnFailure: true },
  );
});
