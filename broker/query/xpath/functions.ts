/** XPath 1.0's core function library. Each function charges the budget for its passes over its arguments. */
import { XML_NAMESPACE, type XmlNode } from '../xml/index.ts';
import { lineage } from './axes.ts';
import {
  asBoolean,
  asNumber,
  asString,
  type Expression,
  type Nodes,
  numberIn,
  ofBoolean,
  ofNodes,
  ofNumber,
  ofString,
  type Run,
  type Scope,
  stringValue,
} from './values.ts';

interface Builtin {
  /** The fewest and the most arguments. */
  readonly arity: readonly [number, number];
  readonly needsNodes?: boolean;
  readonly compile: (...args: Expression[]) => Expression;
}

/** What a function takes in place of an argument that is left out. */
export const CONTEXT_NODE = ofNodes((node) => [node]);

const nodesOf = (argument: Expression): Run<Nodes> => argument.run as Run<Nodes>;

function wordsIn(text: string, { budget }: Scope): string[] {
  budget.spend(text.length >> 1);
  return text.match(/[^ \t\r\n]+/g) ?? [];
}

/** Splits a text into characters, which XPath counts where JavaScript counts UTF-16 units. */
function charactersIn(text: string, { budget }: Scope): string[] {
  budget.spend(text.length);
  return Array.from(text);
}

function xmlAttribute(node: XmlNode, local: string, scope: Scope): string | undefined {
  scope.budget.spend(1 + node.attributes.length);
  const found = node.attributes.find(({ name }) => name.local === local && name.uri === XML_NAMESPACE);
  return found && stringValue(found, scope);
}

function naming(read: (node: XmlNode) => string): Builtin {
  const compile = (argument?: Expression): Expression =>
    ofString((node, scope) => {
      const first = argument === undefined ? node : nodesOf(argument)(node, scope)[0];
      const name = first === undefined ? '' : read(first);
      scope.budget.scan(name.length);
      return name;
    });
  return { arity: [0, 1], needsNodes: true, compile };
}

function searching<Value>(
  of: (run: Run<Value>) => Expression,
  find: (a: string, b: string) => Value,
): Builtin {
  const compile = (first: Expression, second: Expression): Expression => {
    const [whole, part] = [asString(first), asString(second)];
    return of((node, scope) => {
      const [a, b] = [whole(node, scope), part(node, scope)];
      // At worst, a search compares much of a long part at each place.
      scope.budget.scan(a.length * (1 + (b.length >> 5)));
      return find(a, b);
    });
  };
  return { arity: [2, 2], compile };
}

function rounding(round: (number: number) => number): Builtin {
  const compile = (argument: Expression): Expression => {
    const number = asNumber(argument);
    return ofNumber((node, scope) => round(number(node, scope)));
  };
  return { arity: [1, 1], compile };
}

function concat(...args: Expression[]): Expression {
  const parts = args.map(asString);
  return ofString((node, scope) => {
    const text = parts.reduce((joined, part) => joined + part(node, scope), '');
    scope.budget.scan(text.length);
    return text;
  });
}

function substring(whole: Expression, start: Expression, length?: Expression): Expression {
  const [text, from, count] = [asString(whole), asNumber(start), length && asNumber(length)];
  return ofString((node, scope) => {
    const first = Math.round(from(node, scope));
    const end = count === undefined ? Infinity : first + Math.round(count(node, scope));
    if (!(end > first)) return '';
    return charactersIn(text(node, scope), scope)
      .slice(Math.max(first - 1, 0), Math.max(end - 1, 0))
      .join('');
  });
}

function translate(...args: Expression[]): Expression {
  const texts = args.map(asString);
  return ofString((node, scope) => {
    const [text = [], from = [], to = []] = texts.map((each) => charactersIn(each(node, scope), scope));
    scope.budget.spend(text.length + from.length);
    const changes = new Map<string, string>();
    for (const [at, character] of from.entries())
      if (!changes.has(character)) changes.set(character, to[at] ?? '');
    return text.map((character) => changes.get(character) ?? character).join('');
  });
}

function stringLength(argument = CONTEXT_NODE): Expression {
  const text = asString(argument);
  return ofNumber((node, scope) => charactersIn(text(node, scope), scope).length);
}

function normalizeSpace(argument = CONTEXT_NODE): Expression {
  const text = asString(argument);
  return ofString((node, scope) => wordsIn(text(node, scope), scope).join(' '));
}

function not(argument: Expression): Expression {
  const holds = asBoolean(argument);
  return ofBoolean((node, scope) => !holds(node, scope));
}

function lang(argument: Expression): Expression {
  const wanted = asString(argument);
  return ofBoolean((node, scope) => {
    const prefix = `${wanted(node, scope).toLowerCase()}-`;
    for (const each of lineage(node, scope)) {
      const language = xmlAttribute(each, 'lang', scope);
      if (language !== undefined) return `${language.toLowerCase()}-`.startsWith(prefix);
    }
    return false;
  });
}

/** The document type isn't read, so only `xml:id` is known to be an id. */
function id(argument: Expression): Expression {
  const text = asString(argument);
  return ofNodes((node, scope) => {
    const texts =
      argument.type === 'nodes'
        ? argument.run(node, scope).map((each) => stringValue(each, scope))
        : [text(node, scope)];
    const ids = new Set<string | undefined>(wordsIn(texts.join(' '), scope));
    return scope.document.nodes.filter((each) => ids.delete(xmlAttribute(each, 'id', scope)));
  });
}

function count(nodes: Expression): Expression {
  return ofNumber((node, scope) => nodesOf(nodes)(node, scope).length);
}

function sum(nodes: Expression): Expression {
  return ofNumber((node, scope) =>
    nodesOf(nodes)(node, scope).reduce((total, each) => total + numberIn(stringValue(each, scope)), 0),
  );
}

export const FUNCTIONS: ReadonlyMap<string, Builtin> = new Map<string, Builtin>([
  ['last', { arity: [0, 0], compile: () => ofNumber((_node, scope) => scope.size) }],
  ['position', { arity: [0, 0], compile: () => ofNumber((_node, scope) => scope.position) }],
  ['count', { arity: [1, 1], needsNodes: true, compile: count }],
  ['id', { arity: [1, 1], compile: id }],
  ['local-name', naming((node) => node.name.local)],
  ['namespace-uri', naming((node) => node.name.uri)],
  ['name', naming((node) => node.written)],
  ['string', { arity: [0, 1], compile: (argument = CONTEXT_NODE) => ofString(asString(argument)) }],
  ['concat', { arity: [2, Infinity], compile: concat }],
  ['starts-with', searching(ofBoolean, (a, b) => a.startsWith(b))],
  ['contains', searching(ofBoolean, (a, b) => a.includes(b))],
  ['substring-before', searching(ofString, (a, b) => a.slice(0, Math.max(a.indexOf(b), 0)))],
  ['substring-after', searching(ofString, (a, b) => (a.includes(b) ? a.slice(a.indexOf(b) + b.length) : ''))],
  ['substring', { arity: [2, 3], compile: substring }],
  ['string-length', { arity: [0, 1], compile: stringLength }],
  ['normalize-space', { arity: [0, 1], compile: normalizeSpace }],
  ['translate', { arity: [3, 3], compile: translate }],
  ['boolean', { arity: [1, 1], compile: (argument) => ofBoolean(asBoolean(argument)) }],
  ['not', { arity: [1, 1], compile: not }],
  ['true', { arity: [0, 0], compile: () => ofBoolean(() => true) }],
  ['false', { arity: [0, 0], compile: () => ofBoolean(() => false) }],
  ['lang', { arity: [1, 1], compile: lang }],
  ['number', { arity: [0, 1], compile: (argument = CONTEXT_NODE) => ofNumber(asNumber(argument)) }],
  ['sum', { arity: [1, 1], needsNodes: true, compile: sum }],
  ['floor', rounding(Math.floor)],
  ['ceiling', rounding(Math.ceil)],
  ['round', rounding(Math.round)],
]);
