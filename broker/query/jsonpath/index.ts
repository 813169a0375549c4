/** JSONPath (RFC 9535) on JSON, within the limits of `../limits.ts`. */
import { compile, JSONPathError } from 'json-p3';
import { checkExpressionLength, ExpressionError, MAX_NESTING } from '../expression.ts';
import type { WorkBudget } from '../limits.ts';
import { type Json, parseJson } from './document.ts';
import { queryOf } from './evaluate.ts';

export { parseJson };

interface JsonPath {
  /** The values that it selects. Throws an `OverBudget`. */
  select(root: Json, budget: WorkBudget): readonly Json[];
}

const STRINGS = /"(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?/.source;
const STRINGS_AND_MARKS = new RegExp(String.raw`${STRINGS}|[[\]()]|!+|(?:match|search)(?=\()`, 'gs');
const STRINGS_AND_FRACTIONS = new RegExp(
  String.raw`${STRINGS}|(?<=[\s=<>(,?&|])0(?=[.eE])(?:\.\d+)?(?:[eE][+-]?\d+)?`,
  'gs',
);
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

/** The library refuses numbers such as 0.5, which the RFC allows, so they are given to it in another form. */
function withFractions(expression: string, rewrite: (literal: string) => string): string {
  return expression.replace(STRINGS_AND_FRACTIONS, (found) =>
    found.startsWith('0') ? rewrite(found) : found,
  );
}

const withoutLeadingZero = (literal: string): string =>
  Number(literal) === 0 ? '0' : Number(literal).toExponential();

/** Throws an `ExpressionError`. */
export function compileJsonPath(expression: string): JsonPath {
  checkExpressionLength(expression);
  checkShape(expression);
  try {
    // The first is only checked. It has the same length, so an error's position is that in the user's text.
    const checked = withFractions(expression, (literal) => `1${literal.slice(1)}`);
    if (checked !== expression) queryOf(compile(checked));
    const select = queryOf(compile(withFractions(expression, withoutLeadingZero)));
    return { select: (root, budget) => select(root, { root, budget }) };
  } catch (error) {
    if (!(error instanceof JSONPathError)) throw error;
    const offset = error.token.index < 0 ? expression.length : error.token.index;
    throw new ExpressionError(error.message.replace(EXCERPT, '').replace('  ', ' '), offset);
  }
}
