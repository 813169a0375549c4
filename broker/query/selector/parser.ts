/** Parses a selector by recursive descent, loosest operator first. Each rule returns a function that evaluates it. */
import { MAX_NESTING } from '../expression.ts';
import { likeTest } from './like.ts';
import {
  and,
  atLeast,
  atMost,
  COMPARISONS,
  equal,
  not,
  type Operator,
  or,
  PRODUCTS,
  type Scalar,
  SUMS,
} from './operators.ts';
import { SelectorError, type Token, tokensOf } from './tokens.ts';

const OR = new Map([['OR', or]]);
const AND = new Map([['AND', and]]);
const CONSTANTS = new Map([
  ['TRUE', true],
  ['FALSE', false],
  ['NULL', null],
]);

export type LookUp = (name: string) => Scalar;
type Evaluate = (lookUp: LookUp) => Scalar;
/** `any` is the type of a name, which is known only from the message. */
type Type = 'condition' | 'number' | 'string' | 'any';

interface Expression {
  readonly type: Type;
  readonly offset: number;
  readonly evaluate: Evaluate;
}

function evaluatorOf({ type, offset, evaluate }: Expression, wanted: Type): Evaluate {
  if (type !== wanted && type !== 'any')
    throw new SelectorError(`expected a ${wanted}, not a ${type},`, offset);
  return evaluate;
}

/** Parses an integer. A leading zero means octal, as in Java. 2^63 is allowed so that -2^63 can be written. */
function integerOf({ text, offset }: Token): bigint {
  const digits = text.replace(/l$/i, '');
  if (/^0\d*[89]/.test(digits)) throw new SelectorError('a malformed octal number', offset);
  const value = BigInt(digits.replace(/^0(?=\d)/, '0o'));
  if (value > 2n ** 63n) throw new SelectorError('an integer of over 64 bits', offset);
  return value;
}

class SelectorParser {
  private index = 0;
  private depth = 0;

  constructor(private readonly tokens: readonly Token[]) {}

  selector(): Evaluate {
    if (this.next.kind === 'end') return () => true;
    const condition = this.disjunction();
    this.expect('end', 'an operator or the end');
    return evaluatorOf(condition, 'condition');
  }

  private get next(): Token {
    return this.tokens[this.index] as Token;
  }

  private disjunction(): Expression {
    return this.chain(OR, 'condition', () => this.chain(AND, 'condition', () => this.negation()));
  }

  /** Parses operands that are joined by operators of one precedence. It loops, so that a long chain costs no stack. */
  private chain(operators: ReadonlyMap<string, Operator>, type: Type, operand: () => Expression): Expression {
    const first = operand();
    const rest: [Operator, Evaluate][] = [];
    for (let operator = this.takeOneOf(operators); operator; operator = this.takeOneOf(operators))
      rest.push([operator, evaluatorOf(operand(), type)]);
    if (rest.length === 0) return first;
    const start = evaluatorOf(first, type);
    const evaluate: Evaluate = (lookUp) =>
      rest.reduce((value, [operator, right]) => operator(value, right(lookUp)), start(lookUp));
    return { type, offset: first.offset, evaluate };
  }

  private negation(): Expression {
    const { offset } = this.next;
    if (!this.take('NOT')) return this.predicate();
    const inner = this.nested(offset, () => this.negation());
    const operand = evaluatorOf(inner, 'condition');
    return { type: 'condition', offset, evaluate: (lookUp) => not(operand(lookUp)) };
  }

  private predicate(): Expression {
    const left = this.sum();
    const evaluate = this.comparison(left) ?? this.nullTest(left) ?? this.negatable(left);
    return evaluate === undefined ? left : { type: 'condition', offset: left.offset, evaluate };
  }

  private comparison(left: Expression): Evaluate | undefined {
    const compare = this.takeOneOf(COMPARISONS);
    if (compare === undefined) return undefined;
    const right = this.sum();
    return (lookUp) => compare(left.evaluate(lookUp), right.evaluate(lookUp));
  }

  private nullTest(left: Expression): Evaluate | undefined {
    if (!this.take('IS')) return undefined;
    const negated = this.take('NOT');
    this.expectMark('NULL');
    return (lookUp) => (left.evaluate(lookUp) === null) !== negated;
  }

  private negatable(left: Expression): Evaluate | undefined {
    const negated = this.take('NOT');
    const test = this.between(left) ?? this.membership(left) ?? this.like(left);
    if (!negated) return test;
    if (test === undefined) throw this.unexpected('BETWEEN, IN or LIKE');
    return (lookUp) => not(test(lookUp));
  }

  private between(left: Expression): Evaluate | undefined {
    if (!this.take('BETWEEN')) return undefined;
    const low = this.sum();
    this.expectMark('AND');
    const high = this.sum();
    return (lookUp) => {
      const value = left.evaluate(lookUp);
      return and(atLeast(value, low.evaluate(lookUp)), atMost(value, high.evaluate(lookUp)));
    };
  }

  private membership(left: Expression): Evaluate | undefined {
    if (!this.take('IN')) return undefined;
    this.expectMark('(');
    const items = [this.sum()];
    while (this.take(',')) items.push(this.sum());
    this.expectMark(')');
    return (lookUp) => {
      const value = left.evaluate(lookUp);
      return items.reduce<Scalar>((found, item) => or(found, equal(value, item.evaluate(lookUp))), false);
    };
  }

  private like(left: Expression): Evaluate | undefined {
    if (!this.take('LIKE')) return undefined;
    const subject = evaluatorOf(left, 'string');
    const pattern = this.expect('string', 'a pattern in single quotes');
    const escape = this.take('ESCAPE') ? this.expect('string', 'a character in single quotes') : undefined;
    if (escape !== undefined && !/^.$/su.test(escape.text))
      throw new SelectorError('expected exactly one escape character', escape.offset);
    const fits = likeTest(pattern, escape?.text);
    return (lookUp) => {
      const value = subject(lookUp);
      return value === null ? null : typeof value === 'string' && fits(value);
    };
  }

  private sum(): Expression {
    return this.chain(SUMS, 'number', () => this.chain(PRODUCTS, 'number', () => this.signed()));
  }

  private signed(): Expression {
    const { offset } = this.next;
    const sign = this.takeOneOf(SUMS);
    if (sign === undefined) return this.primary();
    const inner = this.nested(offset, () => this.signed());
    const operand = evaluatorOf(inner, 'number');
    return { type: 'number', offset, evaluate: (lookUp) => sign(0n, operand(lookUp)) };
  }

  private primary(): Expression {
    const token = this.next;
    const { kind, text, offset } = token;
    if (this.take('(')) {
      const inner = this.nested(offset, () => this.disjunction());
      this.expectMark(')');
      return { ...inner, offset };
    }
    const literal = (type: Type, value: Scalar): Expression => ({ type, offset, evaluate: () => value });
    const constant = this.takeOneOf(CONSTANTS);
    if (constant !== undefined) return literal(constant === null ? 'any' : 'condition', constant);
    if (kind === 'mark' || kind === 'end') throw this.unexpected('a name or a value');
    this.index++;
    if (kind === 'name') return { type: 'any', offset, evaluate: (lookUp) => lookUp(text) };
    if (kind === 'string') return literal('string', text);
    if (kind === 'integer') return literal('number', integerOf(token));
    const number = Number.parseFloat(text);
    return literal('number', /f$/i.test(text) ? Math.fround(number) : number);
  }

  private nested(offset: number, rule: () => Expression): Expression {
    if (++this.depth > MAX_NESTING)
      throw new SelectorError(`the nesting passes ${MAX_NESTING} levels`, offset);
    const expression = rule();
    this.depth--;
    return expression;
  }

  private takeOneOf<Meaning>(marks: ReadonlyMap<string, Meaning>): Meaning | undefined {
    const { text } = this.next;
    return marks.has(text) && this.take(text) ? marks.get(text) : undefined;
  }

  private take(mark: string): boolean {
    const found = this.next.kind === 'mark' && this.next.text === mark;
    if (found) this.index++;
    return found;
  }

  private expectMark(mark: string): void {
    if (!this.take(mark)) throw this.unexpected(`"${mark}"`);
  }

  private expect(kind: Token['kind'], wanted: string): Token {
    const token = this.next;
    if (token.kind !== kind) throw this.unexpected(wanted);
    this.index++;
    return token;
  }

  private unexpected(wanted: string): SelectorError {
    return new SelectorError(`expected ${wanted}`, this.next.offset);
  }
}

/** Compiles a selector, or throws a `SelectorError`. The result never throws. An empty text matches everything. */
export function parseSelector(text: string): Evaluate {
  return new SelectorParser(tokensOf(text)).selector();
}
