import {
  asBoolean,
  asNumber,
  type Expression,
  numberIn,
  ofBoolean,
  ofNumber,
  type Run,
  stringValue,
} from './values.ts';

type Operator = (left: Expression, right: Expression) => Expression;
type Scalar = string | number | boolean;
type Test = (a: Scalar, b: Scalar) => boolean;

/** A node-set stands for each of its nodes' values. */
function valuesOf(side: Expression, numeric: boolean): Run<readonly Scalar[]> {
  if (side.type === 'nodes') {
    const { run } = side;
    return numeric
      ? (node, scope) => run(node, scope).map((each) => numberIn(stringValue(each, scope)))
      : (node, scope) => run(node, scope).map((each) => stringValue(each, scope));
  }
  const run = numeric ? asNumber(side) : side.run;
  return (node, scope) => [run(node, scope)];
}

function anyPair(left: Run<readonly Scalar[]>, right: Run<readonly Scalar[]>, test: Test): Expression {
  return ofBoolean((node, scope) => {
    const lefts = left(node, scope);
    if (lefts.length === 0) return false;
    const rights = right(node, scope);
    for (const a of lefts) {
      scope.budget.spend(rights.length * (typeof a === 'string' ? 1 + (a.length >> 6) : 1));
      for (const b of rights) if (test(a, b)) return true;
    }
    return false;
  });
}

/** Section 3.4 of the recommendation says which type the two sides are compared as. */
function comparison(test: Test, isOrdering: boolean): Operator {
  return (left, right) => {
    const has = (type: Expression['type']): boolean => left.type === type || right.type === type;
    const asTruth = has('boolean') && (!isOrdering || has('nodes'));
    const numeric = isOrdering || (has('number') && !asTruth);
    const side = (each: Expression): Run<readonly Scalar[]> =>
      valuesOf(asTruth ? ofBoolean(asBoolean(each)) : each, numeric);
    return anyPair(side(left), side(right), test);
  };
}

function arithmetic(apply: (a: number, b: number) => number): Operator {
  return (left, right) => {
    const [a, b] = [asNumber(left), asNumber(right)];
    return ofNumber((node, scope) => apply(a(node, scope), b(node, scope)));
  };
}

/** The second side is skipped if the first is `decisive`. */
function logical(decisive: boolean): Operator {
  return (left, right) => {
    const [a, b] = [asBoolean(left), asBoolean(right)];
    return ofBoolean((node, scope) => (a(node, scope) === decisive ? decisive : b(node, scope)));
  };
}

/** From the loosest binding to the tightest. */
export const OPERATORS: readonly ReadonlyMap<string, Operator>[] = [
  { or: logical(true) },
  { and: logical(false) },
  { '=': comparison((a, b) => a === b, false), '!=': comparison((a, b) => a !== b, false) },
  {
    '<': comparison((a, b) => a < b, true),
    '<=': comparison((a, b) => a <= b, true),
    '>': comparison((a, b) => a > b, true),
    '>=': comparison((a, b) => a >= b, true),
  },
  { '+': arithmetic((a, b) => a + b), '-': arithmetic((a, b) => a - b) },
  { '*': arithmetic((a, b) => a * b), div: arithmetic((a, b) => a / b), mod: arithmetic((a, b) => a % b) },
].map((level) => new Map(Object.entries(level) as [string, Operator][]));
