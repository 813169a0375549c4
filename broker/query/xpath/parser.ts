/** Parses XPath 1.0 by recursive descent. Each rule returns the function that evaluates what it has read. */
import { ExpressionError, MAX_NESTING } from '../expression.ts';
import { type NodeKind, XML_NAMESPACE } from '../xml/index.ts';
import { AXES } from './axes.ts';
import { CONTEXT_NODE, FUNCTIONS } from './functions.ts';
import { OPERATORS } from './operators.ts';
import { ANY_DEPTH, filter, type NodeTest, type Predicate, pathOf, predicateOf, type Step } from './steps.ts';
import { type Token, tokensOf } from './tokens.ts';
import {
  asNumber,
  type Expression,
  inOrder,
  type Nodes,
  ofNodes,
  ofNumber,
  ofString,
  type Run,
} from './values.ts';

/** Prefixes and what they stand for. The empty prefix gives the namespace of element names without one. */
export type Namespaces = ReadonlyMap<string, string>;

const NODE_TYPES = new Map<string, NodeKind | undefined>([
  ['node', undefined],
  ['text', 'text'],
  ['comment', 'comment'],
  ['processing-instruction', 'instruction'],
]);
const CHARACTERS_PER_STEP = 4;

const fromRoot: Run<Nodes> = (_node, scope) => [scope.document.root];

class XPathParser {
  private at = 0;
  private nesting = 0;
  /** Whether the predicate that is being parsed calls `position()` or `last()`. */
  private readsPosition = false;

  constructor(
    private readonly tokens: readonly Token[],
    private readonly namespaces: Namespaces,
  ) {}

  parse(): Expression {
    const expression = this.binary(0);
    if (this.next.kind !== 'end') this.unexpected('an operator');
    return expression;
  }

  private get next(): Token {
    return this.tokens[this.at] as Token;
  }

  private isFollowedBy(text: string): boolean {
    return this.next.kind === 'name' && this.tokens[this.at + 1]?.text === text;
  }

  private shift(): Token {
    return this.tokens[this.at++] as Token;
  }

  private take(text: string): boolean {
    const found = this.next.text === text;
    if (found) this.at++;
    return found;
  }

  private expect(text: string): void {
    if (!this.take(text)) this.unexpected(`"${text}"`);
  }

  private fail(problem: string, token: Token): never {
    throw new ExpressionError(problem, token.offset);
  }

  private unexpected(wanted: string): never {
    const { next } = this;
    this.fail(`expected ${wanted} but found ${next.kind === 'end' ? 'the end' : `"${next.text}"`}`, next);
  }

  private nodes(expression: Expression, start: Token): Run<Nodes> {
    if (expression.type !== 'nodes') this.fail(`expected a node-set but found a ${expression.type}`, start);
    return expression.run;
  }

  private nested(): Expression {
    if (++this.nesting > MAX_NESTING) this.fail(`brackets are nested over ${MAX_NESTING} deep`, this.next);
    const expression = this.binary(0);
    this.nesting--;
    return expression;
  }

  private binary(level: number): Expression {
    const operators = OPERATORS[level];
    if (operators === undefined) return this.unary();
    let left = this.binary(level + 1);
    for (let join = operators.get(this.next.text); join !== undefined; join = operators.get(this.next.text)) {
      this.at++;
      left = join(left, this.binary(level + 1));
    }
    return left;
  }

  private unary(): Expression {
    if (this.next.text !== '-') return this.union();
    let sign = 1;
    while (this.take('-')) sign = -sign;
    const number = asNumber(this.union());
    return ofNumber((node, scope) => sign * number(node, scope));
  }

  private union(): Expression {
    const start = this.next;
    const first = this.path();
    if (this.next.text !== '|') return first;
    const parts = [this.nodes(first, start)];
    while (this.take('|')) {
      const { next } = this;
      parts.push(this.nodes(this.path(), next));
    }
    return ofNodes((node, scope) => {
      const all = parts.flatMap((part) => part(node, scope));
      return inOrder(all, scope);
    });
  }

  private path(): Expression {
    const start = this.next;
    if (start.text === '/' || start.text === '//') {
      this.at++;
      if (start.text === '/' && !this.startsStep()) return ofNodes(fromRoot);
      this.at--;
      return ofNodes(pathOf(fromRoot, this.laterSteps()));
    }
    const isCall = this.isFollowedBy('(') && !NODE_TYPES.has(start.text);
    if (!isCall && this.startsStep())
      return ofNodes(pathOf(this.nodes(CONTEXT_NODE, start), [this.step(), ...this.laterSteps()]));
    const primary = isCall ? this.call() : this.primary();
    if (!['[', '/', '//'].includes(this.next.text)) return primary;
    const nodes = this.nodes(primary, start);
    const predicates = this.predicates();
    return ofNodes(pathOf((node, scope) => filter(nodes(node, scope), predicates, scope), this.laterSteps()));
  }

  private startsStep(): boolean {
    return this.next.kind === 'name' || ['.', '..', '@'].includes(this.next.text);
  }

  private laterSteps(): Step[] {
    const steps: Step[] = [];
    while (this.next.text === '/' || this.next.text === '//') {
      if (this.shift().text === '//') steps.push(ANY_DEPTH);
      steps.push(this.step());
    }
    return steps;
  }

  private step(): Step {
    if (this.take('.')) return { axis: 'self', test: {}, predicates: [] };
    if (this.take('..')) return { axis: 'parent', test: {}, predicates: [] };
    const axis = this.axis();
    if (this.next.kind !== 'name') this.unexpected('a name');
    const test = this.isFollowedBy('(') ? this.typeTest() : this.nameTest(axis);
    return { axis, test, predicates: this.predicates() };
  }

  private axis(): string {
    if (this.take('@')) return 'attribute';
    if (!this.isFollowedBy('::')) return 'child';
    const name = this.shift();
    if (!AXES.has(name.text)) this.fail(`unknown axis "${name.text}"`, name);
    this.expect('::');
    return name.text;
  }

  private typeTest(): NodeTest {
    if (!NODE_TYPES.has(this.next.text)) this.unexpected('a name or a node type');
    const kind = NODE_TYPES.get(this.shift().text);
    this.expect('(');
    const hasTarget = kind === 'instruction' && this.next.kind === 'string';
    const test = hasTarget ? { kind, local: this.shift().text.slice(1, -1) } : { kind };
    this.expect(')');
    return test;
  }

  private nameTest(axis: string): NodeTest {
    const token = this.shift();
    const kind = axis === 'attribute' || axis === 'namespace' ? axis : 'element';
    const [first = '', second] = token.text.split(':');
    if (first === '*') return { kind };
    if (second === undefined)
      return { kind, uri: (kind === 'element' && this.namespaces.get('')) || '', local: first };
    const uri = first === 'xml' ? XML_NAMESPACE : this.namespaces.get(first);
    if (uri === undefined) this.fail(`no namespace is given for the prefix "${first}"`, token);
    return second === '*' ? { kind, uri } : { kind, uri, local: second };
  }

  private predicates(): Predicate[] {
    const predicates: Predicate[] = [];
    const outer = this.readsPosition;
    for (let open = this.next; this.take('['); open = this.next) {
      this.readsPosition = false;
      const expression = this.nested();
      const weight = Math.ceil((this.next.offset - open.offset) / CHARACTERS_PER_STEP);
      predicates.push(predicateOf(expression, this.readsPosition, weight));
      this.expect(']');
    }
    this.readsPosition = outer;
    return predicates;
  }

  private primary(): Expression {
    if (this.take('(')) {
      const inner = this.nested();
      this.expect(')');
      return inner;
    }
    if (this.next.kind === 'number') {
      const number = Number(this.shift().text);
      return ofNumber(() => number);
    }
    if (this.next.kind !== 'string') this.unexpected('an expression');
    const text = this.shift().text.slice(1, -1);
    return ofString(() => text);
  }

  private call(): Expression {
    const name = this.shift();
    const builtin = FUNCTIONS.get(name.text) ?? this.fail(`XPath 1.0 has no function "${name.text}"`, name);
    const args: Expression[] = [];
    this.expect('(');
    while (!this.take(')')) {
      if (args.length > 0 && !this.take(',')) this.unexpected('"," or ")"');
      const { next } = this;
      const argument = this.nested();
      args.push(builtin.needsNodes ? ofNodes(this.nodes(argument, next)) : argument);
    }
    const [fewest, most] = builtin.arity;
    if (args.length < fewest || args.length > most)
      this.fail(`too ${args.length < fewest ? 'few' : 'many'} arguments for ${name.text}()`, name);
    this.readsPosition ||= name.text === 'position' || name.text === 'last';
    return builtin.compile(...args);
  }
}

/** Throws an `ExpressionError`. */
export function parseXPath(text: string, namespaces: Namespaces): Expression {
  return new XPathParser(tokensOf(text), namespaces).parse();
}
