import type { Clock } from '../../../runtime/index.ts';
import { type ExchangeRecord, isRetentionQueue, type QueueRecord } from '../../federation/index.ts';
import type { Message } from '../../model/index.ts';
import type { Table } from '../../table/index.ts';
import { readHeaders } from '../fields.ts';
import type { Keepers } from '../retention/keepers.ts';
import { ContentReader } from './content-reader.ts';
import type { Routing } from './router.ts';
import type { Binding, ExchangeNode, Graph, QueueNode } from './tables.ts';

/**
 * Finds the queues that a message reaches. A node is marked with the number of the walk that reached it, which
 * ends cycles and gives each queue the message once. One object serves every walk over the same tables, so its
 * results hold only until the next.
 */
export class Walk implements Routing<Binding> {
  /** The first `count` are the result. The array isn't shortened, as V8 would free it each time. */
  readonly queues: QueueRecord[] = [];
  count = 0;
  /** The names that the default exchange had no queue for. */
  unknownQueues: string[] | undefined = undefined;
  /** If this is set, there is no result: walk again when it resolves. */
  waiting: Promise<void> | undefined = undefined;
  readonly content: ContentReader;
  private number = 0;
  private matches = 0;
  private isUnparsable = false;
  private readonly pending: ExchangeNode[] = [];
  private message: Message | undefined = undefined;
  private decoded: Table | undefined = undefined;

  constructor(
    clock: Clock,
    private readonly keepers: Keepers,
  ) {
    this.content = new ContentReader(clock, () => this.message as Message);
  }

  /** `passed` is an exchange that the message has been through already. */
  run(
    graph: Graph,
    start: ExchangeNode,
    message: Message,
    moreKeys: readonly string[] | undefined,
    passed?: ExchangeNode,
  ): void {
    this.waiting = undefined;
    this.count = 0;
    this.unknownQueues = undefined;
    this.message = message;
    start.walk = ++this.number;
    if (passed === start) return;
    if (passed !== undefined) passed.walk = this.number;
    try {
      for (let exchange: ExchangeNode | undefined = start; exchange; exchange = this.pending.pop()) {
        this.matches = 0;
        this.isUnparsable = false;
        this.follow(graph, exchange, message.routingKey);
        if (moreKeys !== undefined && exchange.router?.readsKey)
          for (const key of moreKeys) this.follow(graph, exchange, key);
        if (exchange.keeper !== undefined && this.waiting === undefined) this.retain(graph, exchange);
        if (this.waiting !== undefined) return;
        if (this.matches === 0 && exchange.alternate !== undefined)
          this.reach(graph.exchanges.get(exchange.alternate));
      }
    } finally {
      if (this.pending.length > 0) this.pending.length = 0;
      this.content.end(this.waiting === undefined);
      this.message = undefined;
      this.decoded = undefined;
    }
  }

  headers(): Table {
    return (this.decoded ??= readHeaders(this.message as Message));
  }

  matched(binding: Binding): void {
    this.matches++;
    this.reach(binding.destination);
  }

  wait(until: Promise<void>): void {
    this.waiting = until;
  }

  unparsable(): void {
    this.isUnparsable = true;
  }

  private retain(graph: Graph, exchange: ExchangeNode): void {
    // It is unroutable, and mustn't push out a message that can be read.
    if (this.isUnparsable && this.matches === 0) return;
    const keeper = graph.queues.get(exchange.keeper as string);
    this.waiting = keeper?.record
      ? this.keepers.admit(keeper.record)
      : this.keepers.await(exchange.record as ExchangeRecord);
    this.reach(keeper);
  }

  private follow(graph: Graph, exchange: ExchangeNode, key: string): void {
    if (exchange.name !== '') {
      exchange.router?.route(key, this);
      return;
    }
    const queue = graph.queues.get(key);
    if (queue?.record === undefined || isRetentionQueue(key)) (this.unknownQueues ??= []).push(key);
    else this.reach(queue);
  }

  private reach(node: QueueNode | ExchangeNode | undefined): void {
    if (node === undefined || node.walk === this.number) return;
    node.walk = this.number;
    if (!node.isQueue) this.pending.push(node);
    else if (node.record !== undefined) this.queues[this.count++] = node.record;
  }
}
