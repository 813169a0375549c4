/** The operators of selectors, which follow SQL's three-valued logic and JMS's rules for types. */

/** A `bigint` is an exact number, and null is missing or unknown. A symbol stands for a type that has no literals. */
export type Scalar = string | bigint | number | boolean | null | symbol;
export type Operator = (left: Scalar, right: Scalar) => Scalar;

function isNumber(value: Scalar): value is bigint | number {
  return typeof value === 'bigint' || typeof value === 'number';
}

export const not = (value: Scalar): Scalar => (typeof value === 'boolean' ? !value : null);

export function and(left: Scalar, right: Scalar): Scalar {
  if (left === false || right === false) return false;
  return left === true && right === true ? true : null;
}

export function or(left: Scalar, right: Scalar): Scalar {
  return not(and(not(left), not(right)));
}

/** Values of unlike types are neither equal nor unequal: every comparison of them is false. */
function comparison(holds: (order: number) => boolean, ordering: boolean): Operator {
  return (left, right) => {
    if (left === null || right === null) return null;
    if (isNumber(left) && isNumber(right)) {
      const [a, b] = typeof left === typeof right ? [left, right] : [Number(left), Number(right)];
      return holds(a === b ? 0 : Number(a > b) - Number(a < b) || Number.NaN);
    }
    if (typeof left === 'string' && typeof right === 'string')
      return holds(Number(left > right) - Number(left < right));
    return (
      !ordering && typeof left === 'boolean' && typeof right === 'boolean' && holds(Number(left !== right))
    );
  };
}

const unequal = comparison((order) => order !== 0, false);
export const atLeast = comparison((order) => order >= 0, true);
export const atMost = comparison((order) => order <= 0, true);
export const equal = comparison((order) => order === 0, false);

export const COMPARISONS: ReadonlyMap<string, Operator> = new Map([
  ['=', equal],
  ['<>', unequal],
  ['!=', unequal],
  ['<', comparison((order) => order < 0, true)],
  ['>', comparison((order) => order > 0, true)],
  ['<=', atMost],
  ['>=', atLeast],
]);

/** Exact numbers wrap at 64 bits, as Java's do. Dividing one by zero gives unknown. */
function arithmetic(apply: (a: number, b: number) => number, divides = false): Operator {
  // JavaScript's operators take two bigints just as they take two numbers, which TypeScript can't express.
  const exact = apply as unknown as (a: bigint, b: bigint) => bigint;
  return (left, right) => {
    if (!isNumber(left) || !isNumber(right)) return null;
    if (typeof left === 'number' || typeof right === 'number') return apply(Number(left), Number(right));
    return divides && right === 0n ? null : BigInt.asIntN(64, exact(left, right));
  };
}

export const SUMS: ReadonlyMap<string, Operator> = new Map([
  ['+', arithmetic((a, b) => a + b)],
  ['-', arithmetic((a, b) => a - b)],
]);

export const PRODUCTS: ReadonlyMap<string, Operator> = new Map([
  ['*', arithmetic((a, b) => a * b)],
  ['/', arithmetic((a, b) => a / b, true)],
  ['%', arithmetic((a, b) => a % b, true)],
]);
