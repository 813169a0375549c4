/** JSONPath (RFC 9535) on JSON, within the limits of `../limits.ts`. */
import { compile, JSONPathError } from 'json-p3';
import { type Budget, checkExpressionLength, ExpressionError, MAX_NESTING } from '../limits.ts';
import { type Json, parseJson } from './document.ts';
import { queryOf } from './evaluate.ts';

export { parseJson };

export interface JsonPath {
  /** The values that it selects. Throws an `OverBudget`. */
  select(root: Json, budget: Budget): readonly Json[];
}

const STRINGS_AND_MARKS = /"(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?|[[\]()]|!+|(?:match|search)(?=\()/gs;
const MAX_PATTERNS = 16;
/** What the library appends to its messages. */
const EXCERPT = / \('.{0,9}':\d+\)$/s;

/** The library's parser would go as deep as the text does, and each pattern takes time to compile. */
function checkShape(expression: string): void {
  let [depth, patterns] = [0, 0];
  for (const { 0: mark, index } of expression.matchAll(STRINGS_AND_MARKS)) {
    if (/^[ms]/.test(mark) && ++patterns > MAX_PATTERNS)
      throw new ExpressionError(`over ${MAX_PATTERNS} calls of match() and search()`, index);
    if (mark === ']' || mark === ')') depth--;
    if (mark === '[' || mark === '(') depth++;
    if (depth + (mark.startsWith('!') ? mark.length : 0) > MAX_NESTING)
      throw new ExpressionError(`brackets are nested over ${MAX_NESTING} deep`, index);
  }
}

/** Throws an `ExpressionError`. */
export function compileJsonPath(expression: string): JsonPath {
  checkExpressionLength(expression);
  checkShape(expression);
  try {
    const select = queryOf(compile(expression));
    return { select: (root, budget) => select(root, { root, budget }) };
  } catch (error) {
    if (!(error instanceof JSONPathError)) throw error;
    const offset = error.token.index < 0 ? expression.length : error.token.index;
    throw new ExpressionError(error.message.replace(EXCERPT, '').replace('  ', ' '), offset);
  }
}
