/** XPath's four types and the conversions between them. Without variables, every expression has one known type. */
import type { WorkBudget } from '../limits.ts';
import type { XmlDocument, XmlNode } from '../xml/index.ts';

/** The state of one evaluation. A predicate sets the position and size, and restores them afterwards. */
export interface Scope {
  readonly document: XmlDocument;
  readonly budget: WorkBudget;
  position: number;
  size: number;
}

/** A node-set, in document order and without duplicates. */
export type Nodes = readonly XmlNode[];
export type Run<Value> = (node: XmlNode, scope: Scope) => Value;

export type Expression =
  | { readonly type: 'nodes'; readonly run: Run<Nodes> }
  | { readonly type: 'string'; readonly run: Run<string> }
  | { readonly type: 'number'; readonly run: Run<number> }
  | { readonly type: 'boolean'; readonly run: Run<boolean> };

export const ofNodes = (run: Run<Nodes>): Expression => ({ type: 'nodes', run });
export const ofString = (run: Run<string>): Expression => ({ type: 'string', run });
export const ofNumber = (run: Run<number>): Expression => ({ type: 'number', run });
export const ofBoolean = (run: Run<boolean>): Expression => ({ type: 'boolean', run });

const NUMBER = /^[ \t\r\n]*-?(?:\d+(?:\.\d*)?|\.\d+)[ \t\r\n]*$/;

/** Returns a node's string-value. The charge covers one pass over the result too, so callers needn't add that. */
export function stringValue(node: XmlNode, { document, budget }: Scope): string {
  let text = node.value;
  budget.spend(node.end - node.index);
  for (let at = node.index + 1; at < node.end; at++) {
    const inner = document.nodes[at] as XmlNode;
    if (inner.kind === 'text') text += inner.value;
  }
  budget.scan(text.length);
  return text;
}

export function numberIn(text: string): number {
  return NUMBER.test(text) ? Number(text) : Number.NaN;
}

/** Formats a number without an exponent, as XPath requires. */
function numberText(number: number): string {
  const [mantissa = '', exponent] = String(Math.abs(number)).split('e');
  if (exponent === undefined) return String(number);
  const digits = mantissa.replace('.', '');
  const power = Number(exponent);
  const plain = power < 0 ? `0.${'0'.repeat(-power - 1)}${digits}` : digits.padEnd(power + 1, '0');
  return number < 0 ? `-${plain}` : plain;
}

export function asString({ type, run }: Expression): Run<string> {
  if (type === 'string') return run;
  if (type === 'boolean') return (node, scope) => String(run(node, scope));
  if (type === 'number') return (node, scope) => numberText(run(node, scope));
  return (node, scope) => {
    const first = run(node, scope)[0];
    return first === undefined ? '' : stringValue(first, scope);
  };
}

export function asNumber(expression: Expression): Run<number> {
  const { type, run } = expression;
  if (type === 'number') return run;
  if (type === 'boolean') return (node, scope) => Number(run(node, scope));
  const text = asString(expression);
  return (node, scope) => numberIn(text(node, scope));
}

export function asBoolean({ type, run }: Expression): Run<boolean> {
  if (type === 'boolean') return run;
  if (type === 'nodes') return (node, scope) => run(node, scope).length > 0;
  return (node, scope) => Boolean(run(node, scope));
}

const byOrder = (a: XmlNode, b: XmlNode): number => a.index - b.index || a.rank - b.rank;

export function inOrder(nodes: XmlNode[], { budget }: Scope): Nodes {
  let sorted = 1;
  while (sorted < nodes.length && byOrder(nodes[sorted - 1] as XmlNode, nodes[sorted] as XmlNode) < 0)
    sorted++;
  if (sorted >= nodes.length) return nodes;
  budget.spend(nodes.length * Math.ceil(Math.log2(nodes.length) / 2));
  return nodes.sort(byOrder).filter((node, at) => at === 0 || byOrder(nodes[at - 1] as XmlNode, node) !== 0);
}
