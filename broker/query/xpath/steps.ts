/** Compiles XPath's location paths. Each step follows an axis, tests its nodes, and filters them by predicates. */
import { NO_NODES, type NodeKind, soughtName, type XmlNode } from '../xml/index.ts';
import { AXES, type Axis, childrenNamed, descendantsNamed, REVERSE_AXES } from './axes.ts';
import { asBoolean, type Expression, inOrder, type Nodes, type Run, type Scope } from './values.ts';

/** The nodes that a step wants. A field that is left out matches anything. */
export interface NodeTest {
  readonly kind?: NodeKind | undefined;
  readonly uri?: string;
  readonly local?: string;
}

export interface Predicate {
  readonly holds: Run<boolean>;
  /** Whether the predicate depends on a node's position among the others. */
  readonly isPositional: boolean;
  /** What each evaluation is charged for the predicate's own operators and literals. */
  readonly weight: number;
}

export interface Step {
  readonly axis: string;
  readonly test: NodeTest;
  readonly predicates: readonly Predicate[];
}

/** What `//` stands for. */
export const ANY_DEPTH: Step = { axis: 'descendant-or-self', test: {}, predicates: [] };

export function predicateOf(expression: Expression, readsPosition: boolean, weight: number): Predicate {
  const { type, run } = expression;
  if (type !== 'number') return { holds: asBoolean(expression), isPositional: readsPosition, weight };
  return { holds: (node, scope) => run(node, scope) === scope.position, isPositional: true, weight };
}

export function filter<List extends Nodes>(
  nodes: List,
  predicates: readonly Predicate[],
  scope: Scope,
): List | XmlNode[] {
  const { position, size } = scope;
  let left: List | XmlNode[] = nodes;
  for (const { holds, weight } of predicates) {
    if (left.length === 0) break;
    const kept: XmlNode[] = [];
    scope.size = left.length;
    scope.position = 0;
    for (const node of left) {
      scope.position++;
      scope.budget.spend(weight);
      if (holds(node, scope)) kept.push(node);
    }
    left = kept;
  }
  scope.position = position;
  scope.size = size;
  return left;
}

function candidates({ axis, test: { kind, uri, local } }: Step): Axis {
  if (uri !== undefined && local !== undefined && (axis === 'child' || axis === 'descendant')) {
    const named = axis === 'child' ? childrenNamed : descendantsNamed;
    const sought = soughtName(uri, local);
    return (node, scope) => named(node, scope.document.find(sought), scope);
  }
  const along = AXES.get(axis) as Axis;
  if (kind === undefined) return along;
  const passes = (node: XmlNode): boolean =>
    node.kind === kind &&
    (local === undefined || node.name.local === local) &&
    (uri === undefined || node.name.uri === uri);
  return (node, scope) => along(node, scope).filter(passes);
}

function compileStep(step: Step): (nodes: Nodes, scope: Scope) => Nodes {
  const { predicates } = step;
  const along = candidates(step);
  const isReverse = REVERSE_AXES.has(step.axis);
  const from: Axis = (node, scope) => {
    scope.budget.spend(2);
    const all = along(node, scope);
    const found = predicates.length === 0 ? all : filter(all, predicates, scope);
    return isReverse ? found.reverse() : found;
  };
  return (nodes, scope) => {
    if (nodes.length === 1) return from(nodes[0] as XmlNode, scope);
    const found: XmlNode[] = [];
    for (const node of nodes) for (const each of from(node, scope)) found.push(each);
    return inOrder(found, scope);
  };
}

/** Rewrites `//a[b]` as `/descendant::a[b]`, which needn't visit every node. That would be wrong for `//a[1]`. */
function shortened(steps: readonly Step[]): Step[] {
  const short: Step[] = [];
  for (const step of steps) {
    const joins =
      short.at(-1) === ANY_DEPTH &&
      step.axis === 'child' &&
      !step.predicates.some((each) => each.isPositional);
    if (joins) short.pop();
    short.push(joins ? { ...step, axis: 'descendant' } : step);
  }
  return short;
}

export function pathOf(start: Run<Nodes>, steps: readonly Step[]): Run<Nodes> {
  const moves = shortened(steps).map(compileStep);
  return (node, scope) => {
    let nodes = start(node, scope);
    for (const move of moves) {
      if (nodes.length === 0) return NO_NODES;
      nodes = move(nodes, scope);
    }
    return nodes;
  };
}
