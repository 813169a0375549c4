/** XPath's binary operators. Each picks its conversions when it is compiled, since both sides' types are known. */
import {
  asBoolean,
  asNumber,
  type Expression,
  type Nodes,
  numberIn,
  ofBoolean,
  ofNumber,
  type Run,
  stringValue,
} from './values.ts';

type Operator = (left: Expression, right: Expression) => Expression;
type Scalar = string | number | boolean;
type Test = (a: Scalar, b: Scalar) => boolean;

/** Returns the way to read a node's value for a comparison, in which a node-set stands for the values of its nodes. */
function valueReader(numeric: boolean): Run<Scalar> {
  return numeric ? (node, scope) => numberIn(stringValue(node, scope)) : stringValue;
}

function anyNode(nodes: Run<Nodes>, valueOf: Run<Scalar>, scalar: Run<Scalar>, test: Test): Expression {
  return ofBoolean((node, scope) => {
    const other = scalar(node, scope);
    for (const each of nodes(node, scope)) if (test(valueOf(each, scope), other)) return true;
    return false;
  });
}

function anyPair(left: Run<Nodes>, right: Run<Nodes>, valueOf: Run<Scalar>, test: Test): Expression {
  return ofBoolean((node, scope) => {
    const others = right(node, scope).map((each) => valueOf(each, scope));
    return left(node, scope).some((each) => {
      const value = valueOf(each, scope);
      scope.budget.spend(others.length * (typeof value === 'string' ? 1 + (value.length >> 6) : 1));
      return others.some((other) => test(value, other));
    });
  });
}

/** Section 3.4 of the recommendation says which type the two sides are compared as. */
function comparison(test: Test, isOrdering: boolean): Operator {
  return (first, second) => {
    const has = (type: Expression['type']): boolean => first.type === type || second.type === type;
    const asTruth = has('boolean') && (!isOrdering || has('nodes'));
    const numeric = isOrdering || (has('number') && !asTruth);
    const [left, right] = asTruth
      ? [ofBoolean(asBoolean(first)), ofBoolean(asBoolean(second))]
      : [first, second];
    const scalar = (side: Expression): Run<Scalar> => (numeric ? asNumber(side) : (side.run as Run<Scalar>));
    const valueOf = valueReader(numeric);
    if (left.type === 'nodes' && right.type === 'nodes') return anyPair(left.run, right.run, valueOf, test);
    if (left.type === 'nodes') return anyNode(left.run, valueOf, scalar(right), test);
    if (right.type === 'nodes') return anyNode(right.run, valueOf, scalar(left), (a, b) => test(b, a));
    const [a, b] = [scalar(left), scalar(right)];
    return ofBoolean((node, scope) => test(a(node, scope), b(node, scope)));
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

/** The operators by precedence, from the loosest to the tightest. */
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
