/** Compiles the library json-p3's syntax tree into functions that count their steps, which its evaluator can't. */
import { type JSONPathQuery, jsonpath, TokenKind } from 'json-p3';
import { ExpressionError } from '../expression.ts';
import type { WorkBudget } from '../limits.ts';
import { COMPARISONS, childrenOf, isArray, memberOf } from './compare.ts';
import type { Json } from './document.ts';
import { compilePattern, MAX_PATTERN_SIZE } from './pattern.ts';

const { expressions, selectors } = jsonpath;
type Expression = jsonpath.expressions.FilterExpression;
type Call = jsonpath.expressions.FunctionExtension;

export interface Scope {
  readonly root: Json;
  readonly budget: WorkBudget;
}
type Run<Result> = (current: Json, scope: Scope) => Result;
type Select = Run<readonly Json[]>;

const LONG_INTEGER = /^-?\d{16,}$/;

const listOf = (value: Json | undefined): Json[] => (value === undefined ? [] : [value]);

function sliceOf({ start, stop, step = 1 }: jsonpath.selectors.SliceSelector): Select {
  return (current, { budget }) => {
    if (!isArray(current) || step === 0) return [];
    const { length } = current;
    const [first, beyond] = step > 0 ? [0, length] : [length - 1, -1];
    const [lowest, highest] = [Math.min(first, beyond), Math.max(first, beyond)];
    const within = (at: number): number => Math.min(Math.max(at < 0 ? length + at : at, lowest), highest);
    const from = start === undefined ? first : within(start);
    const count = Math.max(Math.ceil(((stop === undefined ? beyond : within(stop)) - from) / step), 0);
    budget.spend(2 * count);
    return Array.from({ length: count }, (_, at) => current[from + at * step] as Json);
  };
}

function selectorOf(selector: jsonpath.JSONPathSelector): Select {
  if (selector instanceof selectors.NameSelector)
    return (current) => listOf(memberOf(current, selector.name));
  if (selector instanceof selectors.IndexSelector)
    return (current) => listOf(isArray(current) ? current.at(selector.index) : undefined);
  if (selector instanceof selectors.SliceSelector) return sliceOf(selector);
  if (!(selector instanceof selectors.FilterSelector))
    return (current, { budget }) => childrenOf(current, budget);
  const holds = testOf(selector.expression);
  return (current, scope) => childrenOf(current, scope.budget).filter((child) => holds(child, scope));
}

export function queryOf({ segments }: JSONPathQuery): Select {
  const moves = segments.map((segment) => {
    const selects = segment.selectors.map(selectorOf);
    const descends = segment.token.kind === TokenKind.DDOT;
    return function visit(node: Json, found: Json[], scope: Scope): void {
      scope.budget.spend(2 * selects.length);
      for (const select of selects) for (const each of select(node, scope)) found.push(each);
      if (descends) for (const child of childrenOf(node, scope.budget)) visit(child, found, scope);
    };
  });
  return (current, scope) => {
    let nodes = [current];
    for (const move of moves) {
      if (nodes.length === 0) break;
      const found: Json[] = [];
      for (const node of nodes) move(node, found, scope);
      nodes = found;
    }
    return nodes;
  };
}

function nodesOf(expression: Expression): Select {
  if (!(expression instanceof expressions.FilterQuery))
    throw new ExpressionError('expected a query', expression.token.index);
  const select = queryOf(expression.path);
  return expression instanceof expressions.RootQuery
    ? (_current, scope) => select(scope.root, scope)
    : select;
}

function lengthOf(value: Json | undefined, budget: WorkBudget): number | undefined {
  if (typeof value === 'object' && value !== null) return childrenOf(value, budget).length;
  if (typeof value !== 'string') return undefined;
  budget.spend(value.length);
  return Array.from(value).length;
}

function valueOf(expression: Expression): Run<Json | undefined> {
  if (expression instanceof expressions.NumberLiteral && LONG_INTEGER.test(expression.token.value)) {
    const exact = BigInt(expression.token.value);
    return () => exact;
  }
  if (expression instanceof expressions.FilterExpressionLiteral) {
    const value = 'value' in expression ? (expression.value as Json) : null;
    return () => value;
  }
  const call = expression instanceof expressions.FunctionExtension ? expression : undefined;
  const argument = call?.args[0] ?? expression;
  if (call?.name === 'length') {
    const measured = valueOf(argument);
    return (current, scope) => lengthOf(measured(current, scope), scope.budget);
  }
  const select = nodesOf(argument);
  if (call?.name === 'count') return (current, scope) => select(current, scope).length;
  return (current, scope) => {
    const nodes = select(current, scope);
    return nodes.length === 1 ? nodes[0] : undefined;
  };
}

function patternTest({ name, args, token }: Call): Run<boolean> {
  if (name !== 'match' && name !== 'search')
    throw new ExpressionError(`the result of ${name}() must be compared`, token.index);
  const [subject, given] = args as [Expression, Expression];
  const [textOf, sourceOf, whole] = [valueOf(subject), valueOf(given), name === 'match'];
  const fixed = given instanceof expressions.StringLiteral && compilePattern(given.value, whole);
  // By the RFC an invalid pattern matches nothing. Nobody binds that on purpose, so it is refused.
  if (fixed === undefined)
    throw new ExpressionError(
      `expected an I-Regexp (RFC 9485) of at most ${MAX_PATTERN_SIZE} characters with its repeats written out`,
      given.token.index,
    );
  return (current, scope) => {
    const [text, source] = [textOf(current, scope), sourceOf(current, scope)];
    if (typeof text !== 'string' || typeof source !== 'string') return false;
    return (fixed || compilePattern(source, whole, scope.budget))?.test(text, scope.budget) ?? false;
  };
}

function bareTestOf(expression: Expression): Run<boolean> {
  if (expression instanceof expressions.LogicalExpression) return testOf(expression.expression);
  if (expression instanceof expressions.FunctionExtension) return patternTest(expression);
  if (expression instanceof expressions.PrefixExpression) {
    const holds = testOf(expression.right);
    return (current, scope) => !holds(current, scope);
  }
  if (!(expression instanceof expressions.InfixExpression)) {
    const select = nodesOf(expression);
    return (current, scope) => select(current, scope).length > 0;
  }
  const compare = COMPARISONS.get(expression.operator);
  if (compare !== undefined) {
    const [a, b] = [valueOf(expression.left), valueOf(expression.right)];
    return (current, scope) => compare(a(current, scope), b(current, scope), scope.budget);
  }
  const [a, b, decisive] = [testOf(expression.left), testOf(expression.right), expression.operator === '||'];
  return (current, scope) => (a(current, scope) === decisive ? decisive : b(current, scope));
}

function testOf(expression: Expression): Run<boolean> {
  const holds = bareTestOf(expression);
  return (current, scope) => {
    scope.budget.spend(1);
    return holds(current, scope);
  };
}
