import { WorkBudget } from '../../../../broker/query/limits.ts';
import { parseXml } from '../../../../broker/query/xpath/index.ts';
import { parseXPath } from '../../../../broker/query/xpath/parser.ts';
import { asString } from '../../../../broker/query/xpath/values.ts';

export const NAMESPACES = { p: 'urn:p', d: 'urn:d' };

/** The value of an expression on a document, as a string. */
export function valueOf(expression, xml, namespaces = NAMESPACES) {
  const document = parseXml(xml);
  const run = asString(parseXPath(expression, new Map(Object.entries(namespaces))));
  return run(document.root, { document, budget: new WorkBudget(1e6), position: 1, size: 1 });
}
