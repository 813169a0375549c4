/**
 * The catalog's exchanges, queues and bindings as a graph that a publish walks without looking up names. A node
 * stands for a name, and stays while the name is defined or bound, so the signals may come in any order.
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
import { alternateOf } from '../policies/in-force.ts';
import { keeperOf } from '../../../features/retention/settings.ts';
import { EXCHANGE_KINDS } from './kinds.ts';
import type { Router, Rule } from './router.ts';

export interface Binding extends Rule {
  readonly source: ExchangeNode;
  readonly destination: QueueNode | ExchangeNode;
}

export class QueueNode {
  readonly isQueue = true;
  /** The last walk that reached it. */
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
  /** The name of the queue that keeps its retained messages. */
  keeper: string | undefined = undefined;
  readonly incoming = new Set<Binding>();
  readonly outgoing = new Map<string, Binding>();

  constructor(readonly name: string) {}

  define(definition: ExchangeDefinition | undefined, catalog: Catalog): void {
    const sameKind = definition?.kind === this.definition?.kind;
    const alternate = definition && alternateOf(definition, catalog);
    this.definition = definition;
    // As in RabbitMQ, the default exchange is no alternate.
    this.alternate = alternate === '' ? undefined : alternate;
    this.keeper = this.record && keeperOf(this.record);
    if (sameKind) return;
    const kind = definition && EXCHANGE_KINDS.get(definition.kind);
    this.router = kind && new kind.Router<Binding>();
    for (const binding of this.outgoing.values()) this.router?.add(binding);
  }
}

/** One vhost's nodes. */
export class Graph {
  readonly exchanges = new Map<string, ExchangeNode>();
  readonly queues = new Map<string, QueueNode>();

  constructor(
    readonly vhost: string,
    catalog: Catalog,
  ) {
    for (const definition of builtInExchanges(vhost))
      this.exchange(definition.name).define(definition, catalog);
  }

  /** Whether it has only the built-in exchanges, with nothing bound. */
  get isEmpty(): boolean {
    const isBare = (node: ExchangeNode): boolean => node.record === undefined && node.outgoing.size === 0;
    return this.queues.size === 0 && [...this.exchanges.values()].every(isBare);
  }

  /** Makes the node if there is none, as does `queue`. */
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

/** Unique among the bindings of one source. */
function bindingKey({
  destinationKind,
  destination,
  routingKey,
  arguments: table,
}: BindingDefinition): string {
  return JSON.stringify([
    destinationKind === 'queue' ? 0 : 1,
    destination,
    routingKey,
    table.toString('base64'),
  ]);
}

export class RoutingTables {
  /** Over all vhosts, without the built-in exchanges. */
  readonly counts = { queue: 0, exchange: 0, binding: 0 };
  /** A declared exchange has lost its last binding, which led to this queue if to any. */
  readonly unbound = new Signal<{ exchange: ExchangeRecord; queue: QueueRecord | undefined }>();
  /** A client of this broker has made a binding, and every reachable broker has it. */
  readonly boundHere = new Signal<BindingDefinition>();
  private readonly graphs = new Map<string, Graph>();
  private readonly unsubscribe: readonly (() => void)[];

  constructor(private readonly catalog: Catalog) {
    for (const item of catalog.exchanges.all()) this.exchangeChanged({ item, present: true });
    for (const item of catalog.queues.all()) this.queueChanged({ item, present: true });
    for (const binding of catalog.bindings()) this.add(binding);
    this.unsubscribe = [
      catalog.exchanges.changed.on((change) => this.exchangeChanged(change)),
      catalog.queues.changed.on((change) => this.queueChanged(change)),
      catalog.bindingChanged.on(({ item, present }) => (present ? this.add(item) : this.remove(item))),
    ];
  }

  graph(vhost: string): Graph {
    const graph = this.graphs.get(vhost) ?? new Graph(vhost, this.catalog);
    this.graphs.set(vhost, graph);
    return graph;
  }

  has(binding: BindingDefinition): boolean {
    return (
      this.graph(binding.vhost).exchanges.get(binding.source)?.outgoing.has(bindingKey(binding)) ?? false
    );
  }

  /** The declared exchanges that route to it. */
  sourcesOf({ kind, vhost, name }: Resource): ExchangeRecord[] {
    const graph = this.graph(vhost);
    const node = (kind === 'queue' ? graph.queues : graph.exchanges).get(name);
    const sources = new Set(Array.from(node?.incoming ?? [], (binding) => binding.source.record));
    return [...sources].filter((record) => record !== undefined);
  }

  /** Only of vhosts that are gone, since a client keeps the graph of its vhost. */
  dropEmptyGraphs(exists: (vhost: string) => boolean): void {
    for (const [vhost, graph] of this.graphs) if (!exists(vhost) && graph.isEmpty) this.graphs.delete(vhost);
  }

  applyPolicies(): void {
    for (const graph of this.graphs.values())
      for (const node of graph.exchanges.values()) node.define(node.definition, this.catalog);
  }

  stop(): void {
    for (const unsubscribe of this.unsubscribe) unsubscribe();
  }

  private exchangeChanged(change: Change<ExchangeRecord>): void {
    const graph = this.graph(change.item.definition.vhost);
    const node = graph.exchange(change.item.definition.name);
    this.counts.exchange += apply(node, change);
    node.define(node.record?.definition, this.catalog);
    graph.dropIfUnused(node);
  }

  private queueChanged(change: Change<QueueRecord>): void {
    const graph = this.graph(change.item.definition.vhost);
    const node = graph.queue(change.item.definition.name);
    const added = apply(node, change);
    // They take no permission, so they mustn't use up the limit. Each channel or exchange has at most one.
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
    this.unbound.emit({
      exchange: source.record,
      queue: destination.isQueue ? destination.record : undefined,
    });
  }
}

/** Returns how the number of defined names changes. The end of an older generation leaves a newer one be. */
function apply<Item>(node: { record: Item | undefined }, { item, present }: Change<Item>): number {
  const before = node.record;
  if (present) node.record = item;
  else if (before === item) node.record = undefined;
  return Number(node.record !== undefined) - Number(before !== undefined);
}
