/** What the expressions of all query languages share. Selectors need this file, so it is loaded at the start. */

export const MAX_EXPRESSION_LENGTH = 4096;
/** How deep brackets may nest in an expression. */
export const MAX_NESTING = 32;

/** Says why a text isn't a valid expression. */
export class ExpressionError extends Error {
  override readonly name: string = 'ExpressionError';

  /** `offset` counts from 0, while the position in the message counts from 1. */
  constructor(
    problem: string,
    readonly offset: number,
  ) {
    super(`${problem} at position ${offset + 1}`);
  }
}

export function checkExpressionLength(text: string): void {
  if (text.length <= MAX_EXPRESSION_LENGTH) return;
  const problem = `the expression passes the limit of ${MAX_EXPRESSION_LENGTH} characters`;
  throw new ExpressionError(problem, MAX_EXPRESSION_LENGTH);
}
