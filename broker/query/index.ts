/**
 * Questions about what a message says, with bounds on size, depth and work. Load this part with `import()`: a
 * broker that has no use for it then doesn't pay for it. It loads each language in the same way.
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
export type { QueryPacer as Pacer } from './pacer.ts';
