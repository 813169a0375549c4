/** XPath 1.0 on XML bodies. An expression is compiled once, to functions that charge their work to a `WorkBudget`. */
import { BodyError, WorkBudget, OverLimit } from '../limits.ts';
import { parseXml, type XmlDocument } from '../xml/index.ts';
import { type Namespaces, parseXPath } from './parser.ts';
import { asBoolean } from './values.ts';

export { parseXml };

export interface XPath {
  /** Whether the result is true, or not empty or zero. Throws an `OverBudget`. */
  matches(document: XmlDocument, budget: WorkBudget): boolean;
  /** Parses a text and matches it. Returns false if it is no XML. Throws an `OverBudget` or an `OverLimit`. */
  test(text: string): boolean;
}

/** Throws an `ExpressionError`. */
export function compileXPath(expression: string, namespaces: Namespaces = new Map()): XPath {
  const holds = asBoolean(parseXPath(expression, namespaces));
  const matches: XPath['matches'] = (document, budget) => {
    budget.scan(expression.length);
    return holds(document.root, { document, budget, position: 1, size: 1 });
  };
  return {
    matches,
    test(text) {
      try {
        return matches(parseXml(text), new WorkBudget(text.length));
      } catch (error) {
        if (error instanceof BodyError && !(error instanceof OverLimit)) return false;
        throw error;
      }
    },
  };
}
