import type { QueueRecord } from '../../federation/index.ts';
import type { Message } from '../../model/index.ts';
import type { Table } from '../../table/index.ts';
import { readHeaders } from '../fields.ts';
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
  private number = 0;
  private matches = 0;
  private readonly pending: ExchangeNode[] = [];
  private message: Message | undefined = undefined;
  private decoded: Table | undefined = undefined;

  run(graph: Graph, start: ExchangeNode, message: Message, moreKeys: readonly string[] | undefined): void {
    this.count = 0;
    this.unknownQueues = undefined;
    this.message = message;
    start.walk = ++this.number;
    try {
      for (let exchange: ExchangeNode | undefined = start; exchange; exchange = this.pending.pop()) {
        this.matches = 0;
        this.follow(graph, exchange, message.routingKey);
        if (moreKeys !== undefined && exchange.router?.readsKey)
          for (const key of moreKeys) this.follow(graph, exchange, key);
        if (this.matches === 0 && exchange.alternate !== undefined)
          this.reach(graph.exchanges.get(exchange.alternate));
      }
    } finally {
      if (this.pending.length > 0) this.pending.length = 0;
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

  private follow(graph: Graph, exchange: ExchangeNode, key: string): void {
    if (exchange.name !== '') {
      exchange.router?.route(key, this);
      return;
    }
    const queue = graph.queues.get(key);
    if (queue?.record === undefined) (this.unknownQueues ??= []).push(key);
    else this.reach(queue);
  }

  private reach(node: QueueNode | ExchangeNode | undefined): void {
    if (node === undefined || node.walk === this.number) return;
    node.walk = this.number;
    if (!node.isQueue) this.pending.push(node);
    else if (node.record !== undefined) this.queues[this.count++] = node.record;
  }
}
