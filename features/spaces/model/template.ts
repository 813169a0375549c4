/**
 * Compiles a template into a test for tuples, and into the keys by which an index can find candidates. A *formal* is a
 * field that matches by type or by XPath, such as `{"$type": "string"}`, and not by value.
 */
import { crc32 } from 'node:zlib';
import { ExpressionError, OverBudget, OverLimit, type XPath } from '../../../broker/query/index.ts';
import { bad, LIMITS, Undecided } from './limits.ts';
import { isObject, isTuple, type Json, type JsonObject, type Tuple } from './tuple.ts';

/** A field's key in the index. Equal values have equal keys, but different values may share one. */
export type Key = null | boolean | number | string;
export type CompileXPath = (expression: string, namespaces: ReadonlyMap<string, string>) => XPath;

export interface Template {
  /** The number of fields. Undefined for the absent template, which matches every tuple. */
  readonly arity: number | undefined;
  /** The fields that have no formal in them, by position. */
  readonly keys: readonly (readonly [position: number, key: Key])[];
  /** May throw an `Undecided`. */
  readonly matches: (tuple: Tuple) => boolean;
}

interface Pattern {
  readonly test: (value: Json) => boolean;
  /** The only value that the pattern matches, if it contains no formal. */
  readonly value?: Json | undefined;
}

const TYPES: ReadonlyMap<unknown, Pattern['test']> = new Map<string, Pattern['test']>([
  ['string', (value) => typeof value === 'string'],
  ['integer', Number.isInteger],
  ['number', (value) => typeof value === 'number'],
  ['boolean', (value) => typeof value === 'boolean'],
  ['array', isTuple],
  ['object', isObject],
  ['any', () => true],
]);

const EVERY_TUPLE: Template = { arity: undefined, keys: [], matches: () => true };

/** The key of an array or object is a hash that ignores the order of an object's members. */
export function keyOf(value: Json): Key {
  if (typeof value !== 'object' || value === null) return value;
  const hashOf = (name: string, inner: Json): number => crc32(`${name}:${keyOf(inner)}`);
  // Each step is mixed, or sums of checksums would collide for values that only trade places.
  const mix = (hash: number): number => Math.imul(hash ^ (hash >>> 15), 0x2c1b3c6d);
  return Object.entries(value).reduce((sum, [name, inner]) => (sum + mix(hashOf(name, inner))) | 0, 0);
}

function holds(query: XPath, text: string): boolean {
  try {
    return query.test(text);
  } catch (error) {
    throw error instanceof OverBudget || error instanceof OverLimit ? new Undecided(error.message) : error;
  }
}

class TemplateCompiler {
  private xpaths = 0;

  constructor(private readonly compileXPath: CompileXPath) {}

  /** `literal` is set inside `$value`, where names that begin with `$` have no special meaning. */
  pattern(field: Json, literal: boolean): Pattern {
    if (isTuple(field)) return this.array(field.map((item) => this.pattern(item, literal)));
    if (!isObject(field)) return { test: (value) => value === field, value: field };
    if (!literal && Object.keys(field).some((name) => name.startsWith('$'))) return this.formal(field);
    const members = Object.entries(field).map(([name, inner]) => ({ name, ...this.pattern(inner, literal) }));
    return {
      test: (value) =>
        isObject(value) &&
        members.every(({ name, test }) => Object.hasOwn(value, name) && test(value[name] as Json)) &&
        Object.keys(value).length === members.length,
      value: members.every(({ value }) => value !== undefined)
        ? Object.fromEntries(members.map(({ name, value }) => [name, value as Json]))
        : undefined,
    };
  }

  array(items: readonly Pattern[]): Pattern {
    // Plain values are tested first: they are cheap to compare, and a mismatch may save an XPath query.
    const tests = items
      .map((item, at) => ({ at, ...item }))
      .sort((a, b) => Number(a.value === undefined) - Number(b.value === undefined));
    return {
      test: (value) =>
        isTuple(value) &&
        value.length === items.length &&
        tests.every(({ at, test }) => test(value[at] as Json)),
      value: items.every(({ value }) => value !== undefined)
        ? items.map(({ value }) => value as Json)
        : undefined,
    };
  }

  private formal(field: JsonObject): Pattern {
    const form = Object.keys(field).sort().join(' ');
    if (form === '$value') return this.pattern(field.$value as Json, true);
    if (form === '$xpath' || form === '$namespaces $xpath') return this.xpath(field);
    if (form !== '$type')
      throw bad(
        'a formal is {"$type": …} or {"$xpath": …, "$namespaces": …}; ' +
          'to match an object whose names begin with $, write {"$value": …}',
      );
    const test = TYPES.get(field.$type);
    if (test === undefined) throw bad(`$type must be one of ${Array.from(TYPES.keys()).join(', ')}`);
    return { test };
  }

  private xpath({ $xpath, $namespaces = {} }: JsonObject): Pattern {
    if (typeof $xpath !== 'string') throw bad('$xpath must be a string');
    if (!isObject($namespaces) || Object.values($namespaces).some((name) => typeof name !== 'string'))
      throw bad('$namespaces must be an object from prefixes to namespace names');
    if (++this.xpaths > LIMITS.xpaths) throw bad(`a template has at most ${LIMITS.xpaths} XPath queries`);
    try {
      const query = this.compileXPath($xpath, new Map(Object.entries($namespaces as Record<string, string>)));
      return { test: (value) => typeof value === 'string' && holds(query, value) };
    } catch (error) {
      throw error instanceof ExpressionError ? bad(`$xpath: ${error.message}`) : error;
    }
  }
}

/** The template must have passed `checkTuple`. Throws a `SpaceRefusal` for a malformed formal. */
export function compileTemplate(template: Tuple | undefined, compileXPath: CompileXPath): Template {
  if (template === undefined) return EVERY_TUPLE;
  const compiler = new TemplateCompiler(compileXPath);
  const fields = template.map((field) => compiler.pattern(field, false));
  return {
    arity: fields.length,
    keys: fields.flatMap(({ value }, at) => (value === undefined ? [] : [[at, keyOf(value)] as const])),
    matches: compiler.array(fields).test,
  };
}
