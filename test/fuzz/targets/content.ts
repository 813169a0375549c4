/** Expressions, and the bodies that they are asked about. What compiles is also run. */
import { compileJsonPath, parseJson } from '../../../broker/query/jsonpath/index.ts';
import { ExpressionError } from '../../../broker/query/index.ts';
import { BodyError, OverBudget, WorkBudget } from '../../../broker/query/limits.ts';
import { compileXPath, parseXml } from '../../../broker/query/xpath/index.ts';
import { parseSelector, SelectorError } from '../../../broker/query/selector/index.ts';
import { mutateBytes, pick, textMutator } from '../mutate.ts';
import { attempt, type Round } from '../target.ts';

const selector = textMutator([
  "colour = 'red' AND (size > 2.5e1 OR NOT urgent) AND note IS NOT NULL",
  "colour LIKE 'r_d%!%' ESCAPE '!' OR colour NOT IN ('it''s', 'blue')",
  'size NOT BETWEEN -1 AND 0x1F * (count + 3) / count - 7L % 2',
  '"odd name" <> TRUE AND JMSPriority >= 4 AND count / 0 <= .5',
]);
const HEADERS = new Map<string, unknown>(
  Object.entries({ colour: 'red', size: 30.5, count: 4n, urgent: true }),
);

export const selectors: Round = (random, tally) =>
  tally(attempt(() => parseSelector(selector(random))((name) => HEADERS.get(name) as never), SelectorError));

const DOCUMENTS = [
  `<?xml version="1.0" encoding="UTF-8"?><a xmlns:n="urn:n" id='1' xml:lang="en"><n:b k="2">3</n:b><c>x<d/>y</c><!--z--><?p q?></a>`,
  '<!DOCTYPE a SYSTEM "a.dtd"><a xmlns="urn:n" t="&lt;&#65;"><![CDATA[<b>]]>&amp;&#x1F600;\r\n<b xmlns=""/></a>',
  '<?xml version="1.0" encoding="ISO-8859-1"?><!DOCTYPE a [<!ENTITY e "&e;&e;">]><a>&e;é</a>',
];
const document = textMutator(DOCUMENTS);
const NAMESPACES = new Map([['n', 'urn:n']]);
const EVERYTHING = compileXPath('count(//node() | //@* | //namespace::*) > string-length(/)');

export const xml: Round = (random, tally) => {
  const text = document(random);
  const bytes = () =>
    mutateBytes(Buffer.from(`\ufeff${text}`, pick(random, ['utf8', 'utf16le'] as const)), random);
  const body = random.below(8) === 0 ? bytes() : random.below(2) ? text : Buffer.from(text);
  tally(
    attempt(() => EVERYTHING.matches(parseXml(body), new WorkBudget(body.length)), BodyError, OverBudget),
  );
};

const path = textMutator([
  '/a/n:b[@k = 2 and . > 1.5 or not(../c)][last()] | //c/text()[position() mod 2 != 0]',
  'sum(//@*) div count(ancestor-or-self::* | //d/preceding::node()) <= -round(floor(1) * ceiling(.5))',
  "contains(translate(normalize-space(/a/c), 'xy', \"z\"), substring(concat(name(*), 'b'), 1, 2))",
  "(//n:*/following-sibling::*)[1][lang('en')]/namespace::* = id('1')/descendant::comment()",
  "starts-with(substring-after(local-name(//processing-instruction('p')), ''), string(number(true())))",
]);
const PARSED = parseXml(DOCUMENTS[0]);

export const xpath: Round = (random, tally) =>
  tally(
    attempt(
      () => compileXPath(path(random), NAMESPACES).matches(PARSED, new WorkBudget(0)),
      ExpressionError,
      OverBudget,
    ),
  );

const query = textMutator([
  "$.a[?@.n > 1.5e0 && (@.s == 'x\\u00e9' || !@.t)]['n', \"s\"]",
  '$..[0, -1, 1:5:2, ::-1].*',
  "$..[?match(@.s, '[a-z]+(b|\\\\p{L}){1,3}.') || search(@.s, $.p)]",
  '$[?length(@) >= count($..*) && value(@..n) != null && @[0] <= true]',
]);
const JSON_TEXT = '{"a": [{"n": 2, "s": "xé", "t": null}, [1, [true]], "b"], "p": "x.*"}';
const json = textMutator([JSON_TEXT]);
const ROOT = parseJson(JSON_TEXT);

export const jsonpath: Round = (random, tally) => {
  const root = () => (random.below(4) === 0 ? parseJson(json(random)) : ROOT);
  const select = () => compileJsonPath(query(random)).select(root(), new WorkBudget(0));
  tally(attempt(select, ExpressionError, BodyError, OverBudget));
};
