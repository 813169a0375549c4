import type { Clock, Log } from '../../../runtime/index.ts';
import type { QueueRecord } from '../../federation/index.ts';
import type { Message } from '../../model/index.ts';
import { isFeatureQueue } from '../names.ts';
import { Routing } from './router.ts';
import type { Binding, ExchangeNode, Graph, QueueNode, SideQueue } from './tables.ts';

/** An exchange's undecided messages are logged at most this often. */
const WARNING_MS = 10_000;

/**
 * Takes one message through the routing tables, and finds the queues that it reaches. Each node is marked with the
 * number of the walk that reached it, which ends cycles and gives each queue the message once. One object serves all of
 * a broker's messages, so its results hold only until the next `run`.
 */
export class Walk extends Routing<Binding> {
  /** The result is the first `count` of these. The array is never shortened, since V8 would free it each time. */
  readonly queues: QueueRecord[] = [];
  count = 0;
  /** The names that the default exchange had no queue for. */
  unknownQueues: string[] | undefined = undefined;
  /** Why the publish must be refused: an undecided binding got nothing, and no alternate exchange took the message. */
  refusal: string | undefined = undefined;
  private number = 0;
  private matches = 0;
  private readonly pending: ExchangeNode[] = [];
  /** The bindings whose routers couldn't tell whether they match. See `Routing.undecided`. */
  private readonly doubts: { readonly binding: Binding; readonly cause: string }[] = [];
  private readonly warnedMs = new WeakMap<ExchangeNode, number>();
  private moreKeys: readonly string[] | undefined = undefined;

  constructor(
    clock: Clock,
    private readonly log: Log,
  ) {
    super(clock);
  }

  /** A copy of the result, which stays valid after the next walk. */
  reached(): QueueRecord[] {
    return this.queues.slice(0, this.count);
  }

  /** `moreKeys` are from CC and BCC. `passed` is an exchange that the message has been through, and mustn't enter. */
  run(
    graph: Graph,
    start: ExchangeNode,
    message: Message,
    moreKeys: readonly string[] | undefined,
    passed?: ExchangeNode,
  ): void {
    this.waiting = undefined;
    this.count = 0;
    this.refusal = undefined;
    this.unknownQueues = undefined;
    this.moreKeys = moreKeys;
    start.walk = ++this.number;
    if (passed === start) return;
    if (passed !== undefined) passed.walk = this.number;
    this.current = message;
    try {
      this.visit(graph, start);
      if (this.doubts.length > 0) this.resolveDoubts(graph);
    } finally {
      if (this.pending.length > 0) this.pending.length = 0;
      if (this.doubts.length > 0) this.doubts.length = 0;
      this.end();
    }
  }

  matched(binding: Binding): void {
    this.matches++;
    this.reach(binding.destination);
  }

  undecided(binding: Binding, cause: string): void {
    this.doubts.push({ binding, cause });
  }

  private visit(graph: Graph, first: ExchangeNode | undefined): void {
    const { message, moreKeys, doubts } = this;
    for (let exchange = first; exchange; exchange = this.pending.pop()) {
      const earlier = doubts.length;
      this.matches = 0;
      this.isUnparsable = false;
      this.follow(graph, exchange, message.routingKey);
      if (moreKeys !== undefined && exchange.router?.readsKey)
        for (const key of moreKeys) this.follow(graph, exchange, key);
      if (exchange.sideQueue !== undefined && this.waiting === undefined)
        this.copyTo(graph, exchange.sideQueue);
      if (this.waiting !== undefined) return;
      if (this.matches === 0 && exchange.alternate !== undefined && doubts.length === earlier)
        this.reach(graph.exchanges.get(exchange.alternate));
    }
  }

  /**
   * Gives the message to the alternate exchanges of undecided bindings. They are visited last, so that it shows whether
   * they lead to a queue. A visit may add further undecided bindings, which this loop then reaches too.
   */
  private resolveDoubts(graph: Graph): void {
    const resolved = new Set<ExchangeNode>();
    for (const { binding, cause } of this.doubts) {
      const { source, destination, routingKey } = binding;
      if (this.waiting !== undefined) return;
      // If the destination has the message through another binding, it lacks nothing.
      if (destination.walk === this.number || resolved.has(source)) continue;
      resolved.add(source);
      const { count } = this;
      if (source.alternate !== undefined) this.reach(graph.exchanges.get(source.alternate));
      this.visit(graph, this.pending.pop());
      const problem = `can't tell whether the message matches topic '${routingKey}' of exchange '${source.name}': ${cause}`;
      if (this.count === count) this.refusal ??= problem;
      this.warn(source, destination.name, problem);
    }
  }

  private warn(exchange: ExchangeNode, destination: string, cause: string): void {
    const nowMs = this.clock.now();
    if (nowMs - (this.warnedMs.get(exchange) ?? -Infinity) < WARNING_MS) return;
    this.warnedMs.set(exchange, nowMs);
    const fields = { vhost: exchange.definition?.vhost, exchange: exchange.name, destination, cause };
    this.log.warn(fields, 'a topic may have missed a message');
  }

  private copyTo(graph: Graph, sideQueue: SideQueue): void {
    // A message that no binding could parse is unroutable, and mustn't push a readable one out of the side queue.
    if (this.isUnparsable && this.matches === 0) return;
    const node = graph.queues.get(sideQueue.name);
    this.waiting = sideQueue.admit(node?.record);
    this.reach(node);
  }

  private follow(graph: Graph, exchange: ExchangeNode, key: string): void {
    if (exchange.name !== '') return exchange.router?.route(key, this);
    const queue = graph.queues.get(key);
    if (queue?.record === undefined || isFeatureQueue(key)) (this.unknownQueues ??= []).push(key);
    else this.reach(queue);
  }

  private reach(node: QueueNode | ExchangeNode | undefined): void {
    if (node === undefined || node.walk === this.number) return;
    node.walk = this.number;
    if (!node.isQueue) this.pending.push(node);
    else if (node.record !== undefined) this.queues[this.count++] = node.record;
  }
}
