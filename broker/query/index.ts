/**
 * Matches messages against XPath, JSONPath and selector expressions, for content topics and spaces, within bounds on
 * size, depth and work. Load this folder with `import()`, so that a broker without such features doesn't pay for it. It
 * loads each language in the same way. Only selector/ is loaded at the start.
 */
export {
  isBadExpression,
  type Language,
  type LanguageName,
  loadLanguage,
  loadXPath,
  type Question,
} from './languages.ts';
export { ExpressionError } from './expression.ts';
export { OverBudget, OverLimit } from './limits.ts';
export { type QueryPacer, pacerFor } from './pacer.ts';
export type { Reading, Verdict } from './reading.ts';
export type { XPath } from './xpath/index.ts';
