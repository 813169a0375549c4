/** JSONPath (RFC 9535) on JSON bodies. The library json-p3 parses expressions, and this folder evaluates them. */
import { compile, JSONPathError } from 'json-p3';
import { checkExpressionLength, ExpressionError, MAX_NESTING } from '../expression.ts';
import type { WorkBudget } from '../limits.ts';
import { type Json, parseJson } from './document.ts';
import { queryOf } from './evaluate.ts';

export { parseJson };

interface JsonPath {
  /** Returns the values that the path selects. Throws an `OverBudget`. */
  select(root: Json, budget: WorkBudget): readonly Json[];
}

const STRINGS = /"(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?/.source;
const STRINGS_AND_MARKS = new RegExp(String.raw`${STRINGS}|[[\]()]|!+|(?:match|search)(?=\()`, 'gs');
const STRINGS_AND_FRACTIONS = new RegExp(
  String.raw`${STRINGS}|(?<=[\s=<>(,?&|])0(?=[.eE])(?:\.\d+)?(?:[eE][+-]?\d+)?`,
  'gs',
);
const MAX_PATTERNS = 16;
/** Matches the excerpt of the expression that the library appends to its error messages. */
const EXCERPT = / \('.{0,9}':\d+\)$/s;

/** Limits nesting, on which the library's parser recurses, and the number of patterns, which are slow to compile. */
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
    // `checked` is compiled only for its errors. It has the length of the user's text, so their positions are right.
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
