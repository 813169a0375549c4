/**
 * A mirror of the catalog's exchanges, queues and bindings, as a graph that a publish walks without looking up names. A
 * node stands for a name. It stays while the name is defined or bound, so the catalog's changes may come in any order.
 */
import { Signal } from '../../../runtime/index.ts';
import type {
  BindingDefinition,
  Catalog,
  Change,
  ExchangeDefinition,
  ExchangeRecord,
  QueueRecord,
} from '../../federation/index.ts';
import { builtInExchanges, isHiddenQueue, type Resource } from '../names.ts';
import { POLICY_KINDS, type Policies } from '../policies/index.ts';
import type { ExchangeType, Router, Rule } from './router.ts';

/** A feature's hidden queue that gets a copy of every message that passes an exchange, whatever its bindings. */
export interface SideQueue {
  readonly name: string;
  /** Called for each message, with the queue if it is known here. A promise holds the message back until it resolves. */
  admit(queue: QueueRecord | undefined): Promise<void> | undefined;
}

export interface Binding extends Rule {
  readonly source: ExchangeNode;
  readonly destination: QueueNode | ExchangeNode;
}

export class QueueNode {
  readonly isQueue = true;
  /** The number of the last `Walk` that reached this node. */
  walk = 0;
  record: QueueRecord | undefined = undefined;
  readonly incoming = new Set<Binding>();

  constructor(readonly name: string) {}
}

export class ExchangeNode {
  readonly isQueue = false;
  walk = 0;
  /** A built-in exchange has a definition and no record. */
  record: ExchangeRecord | undefined = undefined;
  definition: ExchangeDefinition | undefined = undefined;
  router: Router<Binding> | undefined = undefined;
  alternate: string | undefined = undefined;
  sideQueue: SideQueue | undefined = undefined;
  readonly incoming = new Set<Binding>();
  readonly outgoing = new Map<string, Binding>();

  constructor(readonly name: string) {}
}

/** One vhost's nodes. */
export class Graph {
  readonly exchanges = new Map<string, ExchangeNode>();
  readonly queues = new Map<string, QueueNode>();

  /** Whether it has only the built-in exchanges, with nothing bound. */
  get isEmpty(): boolean {
    const isBare = (node: ExchangeNode): boolean => node.record === undefined && node.outgoing.size === 0;
    return this.queues.size === 0 && [...this.exchanges.values()].every(isBare);
  }

  /** Returns the node of a name, and creates it if there is none. So does `queue`. */
  exchange(name: string): ExchangeNode {
    const node = this.exchanges.get(name) ?? new ExchangeNode(name);
    this.exchanges.set(name, node);
    return node;
  }

  queue(name: string): QueueNode {
    const node = this.queues.get(name) ?? new QueueNode(name);
    this.queues.set(name, node);
    return node;
  }

  dropIfUnused(node: QueueNode | ExchangeNode): void {
    if (node.incoming.size > 0) return;
    if (node.isQueue) {
      if (node.record === undefined) this.queues.delete(node.name);
    } else if (node.definition === undefined && node.outgoing.size === 0) this.exchanges.delete(node.name);
  }
}

/** A key that is unique among the bindings of one exchange. */
function bindingKey(binding: BindingDefinition): string {
  const { destinationKind, destination, routingKey } = binding;
  const table = binding.arguments.toString('base64');
  return JSON.stringify([destinationKind === 'queue' ? 0 : 1, destination, routingKey, table]);
}

export class RoutingTables {
  /** How many there are over all vhosts, without the built-in exchanges. */
  readonly counts = { queue: 0, exchange: 0, binding: 0 };
  /** A declared exchange has lost its last binding. `queue` is set if that binding led to a queue. */
  readonly unbound = new Signal<{ exchange: ExchangeRecord; queue: QueueRecord | undefined }>();
  private readonly graphs = new Map<string, Graph>();
  private readonly unsubscribe: readonly (() => void)[];

  constructor(
    catalog: Catalog,
    private readonly policies: Policies,
    private readonly types: ReadonlyMap<string, ExchangeType>,
    private readonly sideQueueOf: (exchange: ExchangeRecord) => SideQueue | undefined,
  ) {
    for (const item of catalog.exchanges.all()) this.exchangeChanged({ item, present: true });
    for (const item of catalog.queues.all()) this.queueChanged({ item, present: true });
    for (const binding of catalog.bindings()) this.add(binding);
    this.unsubscribe = [
      catalog.exchanges.changed.on((change) => this.exchangeChanged(change)),
      catalog.queues.changed.on((change) => this.queueChanged(change)),
      catalog.bindingChanged.on(({ item, present }) => (present ? this.add(item) : this.remove(item))),
      catalog.valueChanged.on(({ section }) => this.applyPolicies(section)),
    ];
  }

  graph(vhost: string): Graph {
    const known = this.graphs.get(vhost);
    if (known !== undefined) return known;
    const graph = new Graph();
    for (const definition of builtInExchanges(vhost))
      this.define(graph.exchange(definition.name), definition);
    this.graphs.set(vhost, graph);
    return graph;
  }

  has(binding: BindingDefinition): boolean {
    const source = this.graph(binding.vhost).exchanges.get(binding.source);
    return source?.outgoing.has(bindingKey(binding)) ?? false;
  }

  find({ kind, vhost, name }: Resource): QueueNode | ExchangeNode | undefined {
    return this.graph(vhost)[kind === 'queue' ? 'queues' : 'exchanges'].get(name);
  }

  /** The declared exchanges that are bound to a queue or an exchange. */
  sourcesOf(destination: Resource): ExchangeRecord[] {
    const node = this.find(destination);
    const sources = new Set(Array.from(node?.incoming ?? [], (binding) => binding.source.record));
    return [...sources].filter((record) => record !== undefined);
  }

  /** Frees the graphs of deleted vhosts. Those of other vhosts must stay, since clients keep references to them. */
  dropEmptyGraphs(exists: (vhost: string) => boolean): void {
    for (const [vhost, graph] of this.graphs) if (!exists(vhost) && graph.isEmpty) this.graphs.delete(vhost);
  }

  stop(): void {
    for (const unsubscribe of this.unsubscribe) unsubscribe();
  }

  private applyPolicies(changedSection: string): void {
    if (!POLICY_KINDS.some((kind) => kind === changedSection)) return;
    this.policies.clearCache();
    for (const graph of this.graphs.values())
      for (const node of graph.exchanges.values()) this.define(node, node.definition);
  }

  /** Works out in advance all that a publish needs to know about an exchange. */
  private define(node: ExchangeNode, definition: ExchangeDefinition | undefined): void {
    const isSameType = definition?.kind === node.definition?.kind;
    node.definition = definition;
    node.alternate = definition && this.policies.alternateOf(definition);
    node.sideQueue = node.record && this.sideQueueOf(node.record);
    if (isSameType) return;
    node.router = definition && this.types.get(definition.kind)?.createRouter();
    for (const binding of node.outgoing.values()) node.router?.add(binding);
  }

  private exchangeChanged(change: Change<ExchangeRecord>): void {
    const graph = this.graph(change.item.definition.vhost);
    const node = graph.exchange(change.item.definition.name);
    this.counts.exchange += apply(node, change);
    this.define(node, node.record?.definition);
    graph.dropIfUnused(node);
  }

  private queueChanged(change: Change<QueueRecord>): void {
    const graph = this.graph(change.item.definition.vhost);
    const node = graph.queue(change.item.definition.name);
    const added = apply(node, change);
    // Hidden queues need no permission, so they mustn't use up the limit. A channel or exchange has at most one.
    if (!isHiddenQueue(node.name)) this.counts.queue += added;
    graph.dropIfUnused(node);
  }

  private add(definition: BindingDefinition): void {
    const graph = this.graph(definition.vhost);
    const source = graph.exchange(definition.source);
    const key = bindingKey(definition);
    if (source.outgoing.has(key)) return;
    const { routingKey, destination: name } = definition;
    const destination = definition.destinationKind === 'queue' ? graph.queue(name) : graph.exchange(name);
    const binding: Binding = { routingKey, arguments: definition.arguments, source, destination };
    source.outgoing.set(key, binding);
    source.router?.add(binding);
    destination.incoming.add(binding);
    this.counts.binding++;
  }

  private remove(definition: BindingDefinition): void {
    const graph = this.graph(definition.vhost);
    const key = bindingKey(definition);
    const binding = graph.exchanges.get(definition.source)?.outgoing.get(key);
    if (binding === undefined) return;
    const { source, destination } = binding;
    source.outgoing.delete(key);
    source.router?.remove(binding);
    destination.incoming.delete(binding);
    this.counts.binding--;
    graph.dropIfUnused(source);
    graph.dropIfUnused(destination);
    if (source.outgoing.size > 0 || source.record === undefined) return;
    const queue = destination.isQueue ? destination.record : undefined;
    this.unbound.emit({ exchange: source.record, queue });
  }
}

/**
 * Updates a node's record, and returns the change in the number of defined names. The deletion of an older entity of
 * the same name may arrive late, and mustn't remove the current one.
 */
function apply<Item>(node: { record: Item | undefined }, { item, present }: Change<Item>): number {
  const before = node.record;
  if (present) node.record = item;
  else if (before === item) node.record = undefined;
  return Number(node.record !== undefined) - Number(before !== undefined);
}
