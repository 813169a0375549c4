/** JSONPath's comparisons (RFC 9535, section 2.3.5.2.2), and access to members. Undefined is the RFC's Nothing. */
import type { WorkBudget } from '../limits.ts';
import type { Json } from './document.ts';

type Value = Json | undefined;
type Comparison = (a: Value, b: Value, budget: WorkBudget) => boolean;

const STEPS_PER_MEMBER = 4;
/** V8 sorts the names of a large object each time that they are listed, so the list is cached above this size. */
const LARGE = 16;
const largeNames = new WeakMap<object, string[]>();

function namesOf(object: object): readonly string[] {
  const names = largeNames.get(object) ?? Object.keys(object);
  if (names.length > LARGE) largeNames.set(object, names);
  return names;
}

export const isArray = (value: Value): value is readonly Json[] => Array.isArray(value);

export function memberOf(value: Value, name: string): Value {
  if (typeof value !== 'object' || value === null || isArray(value)) return undefined;
  return Object.hasOwn(value, name) ? value[name] : undefined;
}

export function childrenOf(value: Value, budget: WorkBudget): readonly Json[] {
  if (typeof value !== 'object' || value === null) return [];
  const children = isArray(value) ? value : namesOf(value).map((name) => value[name] as Json);
  budget.spend(1 + children.length * (children === value ? 1 : STEPS_PER_MEMBER));
  return children;
}

const isNumber = (value: Value): value is number | bigint =>
  typeof value === 'number' || typeof value === 'bigint';

function equal(a: Value, b: Value, budget: WorkBudget): boolean {
  // Unlike `===`, `<` compares a `bigint` with a `number` by their exact values.
  if (isNumber(a) && isNumber(b)) return !(a < b) && !(b < a);
  if (typeof a === 'string') budget.scan(a.length);
  if (typeof a !== 'object' || typeof b !== 'object' || a === null || b === null) return a === b;
  if (isArray(a) !== isArray(b) || childrenOf(a, budget).length !== childrenOf(b, budget).length)
    return false;
  if (isArray(a)) return a.every((item, at) => equal(item, (b as readonly Json[])[at], budget));
  return namesOf(a).every((name) => equal(a[name], memberOf(b, name), budget));
}

/** Strings are ordered by code points, which differs from JavaScript's order by UTF-16 units. */
function less(a: Value, b: Value, budget: WorkBudget): boolean {
  if (isNumber(a) && isNumber(b)) return a < b;
  if (typeof a !== 'string' || typeof b !== 'string') return false;
  budget.scan(2 * Math.min(a.length, b.length));
  let at = 0;
  while (at < a.length && a.charCodeAt(at) === b.charCodeAt(at)) at++;
  return (a.codePointAt(at) ?? -1) < (b.codePointAt(at) ?? -1);
}

export const COMPARISONS: ReadonlyMap<string, Comparison> = new Map<string, Comparison>([
  ['==', equal],
  ['!=', (a, b, budget) => !equal(a, b, budget)],
  ['<', less],
  ['>', (a, b, budget) => less(b, a, budget)],
  ['<=', (a, b, budget) => less(a, b, budget) || equal(a, b, budget)],
  ['>=', (a, b, budget) => less(b, a, budget) || equal(a, b, budget)],
]);
