/** XPath's thirteen axes, and faster forms of `child` and `descendant` for a step that names an element. */
import { type Name, XML_NAMESPACE, XmlNode } from '../xml/index.ts';
import type { Nodes, Scope } from './values.ts';

/** Returns the nodes along an axis, the nearest first, and charges the budget for each that it looks at. */
export type Axis = (node: XmlNode, scope: Scope) => XmlNode[];

/** Whether a node is an attribute or a namespace, which has a parent but neither siblings nor descendants. */
const isAttached = (node: XmlNode): boolean => node.rank > 0;

function range(from: number, to: number, { document, budget }: Scope): XmlNode[] {
  budget.spend(to - from);
  return document.nodes.slice(from, to);
}

function siblings(from: number, to: number, { document, budget }: Scope): XmlNode[] {
  const found: XmlNode[] = [];
  for (let at = from; at < to; at = (document.nodes[at] as XmlNode).end)
    found.push(document.nodes[at] as XmlNode);
  budget.spend(found.length);
  return found;
}

export function lineage(first: XmlNode | undefined, { budget }: Scope): XmlNode[] {
  const found: XmlNode[] = [];
  for (let node = first; node !== undefined; node = node.parent) found.push(node);
  budget.spend(found.length);
  return found;
}

function namespaces(element: XmlNode, scope: Scope): XmlNode[] {
  if (element.kind !== 'element') return [];
  const inForce = new Map([['xml', XML_NAMESPACE]]);
  for (const { declared } of lineage(element, scope).reverse()) {
    scope.budget.spend(8 * (declared?.size ?? 0));
    for (const [prefix, uri] of declared ?? []) inForce.set(prefix, uri);
  }
  return Array.from(inForce)
    .filter(([, uri]) => uri !== '')
    .map(([local, uri], at) => {
      const name = { uri: '', local, elements: [] };
      const node = new XmlNode('namespace', element.index, element, name, local, uri);
      node.rank = at + 1;
      return node;
    });
}

const followingSiblings: Axis = (node, scope) =>
  isAttached(node) ? [] : siblings(node.end, node.parent?.end ?? 0, scope);

const precedingSiblings: Axis = (node, scope) =>
  isAttached(node) ? [] : siblings((node.parent?.index ?? 0) + 1, node.index, scope).reverse();

function preceding({ index }: XmlNode, scope: Scope): XmlNode[] {
  const before = range(0, index, scope);
  return before.filter(({ end }) => end <= index).reverse();
}

function attributes(node: XmlNode, { budget }: Scope): XmlNode[] {
  budget.spend(node.attributes.length);
  return node.attributes.slice();
}

export const AXES: ReadonlyMap<string, Axis> = new Map<string, Axis>([
  ['self', (node) => [node]],
  ['child', (node, scope) => siblings(node.index + 1, node.end, scope)],
  ['parent', ({ parent }) => (parent === undefined ? [] : [parent])],
  ['descendant', (node, scope) => range(node.index + 1, node.end, scope)],
  ['descendant-or-self', (node, scope) => (isAttached(node) ? [node] : range(node.index, node.end, scope))],
  ['ancestor', (node, scope) => lineage(node.parent, scope)],
  ['ancestor-or-self', lineage],
  ['following-sibling', followingSiblings],
  ['preceding-sibling', precedingSiblings],
  ['following', (node, scope) => range(node.end, scope.document.nodes.length, scope)],
  ['preceding', preceding],
  ['attribute', attributes],
  ['namespace', namespaces],
]);

export const REVERSE_AXES = new Set(['ancestor', 'ancestor-or-self', 'preceding', 'preceding-sibling']);

/** How many of the nodes come before this index. */
function countBefore(nodes: Nodes, index: number): number {
  let [low, high] = [0, nodes.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((nodes[middle] as XmlNode).index < index) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Finds descendants by binary search in the document's list of the elements of that name, without visiting others. */
export function descendantsNamed(node: XmlNode, { elements }: Name, { budget }: Scope): XmlNode[] {
  const [from, to] = [countBefore(elements, node.index + 1), countBefore(elements, node.end)];
  budget.spend(to - from);
  return elements.slice(from, to);
}

export function childrenNamed(node: XmlNode, name: Name, { document, budget }: Scope): XmlNode[] {
  const found: XmlNode[] = [];
  let seen = 0;
  for (let at = node.index + 1; at < node.end; seen++) {
    const child = document.nodes[at] as XmlNode;
    if (child.name === name && child.kind === 'element') found.push(child);
    at = child.end;
  }
  budget.spend(seen);
  return found;
}
