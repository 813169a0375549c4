import { withoutOwnDeaths } from '../../codec/convert/index.ts';
import {
  type Federation,
  isRetentionQueue,
  type Queue,
  type QueueRecord,
  type Receipt,
} from '../../federation/index.ts';
import type { Message } from '../../model/index.ts';
import { BrokerError, type PublishResult, type Route } from '../api.ts';
import { copyForBridges, isBridgeQueue, mayBeArrival } from '../../../features/bridge/bridged.ts';
import { Congestion } from './congestion.ts';
import type { Context } from '../context.ts';
import type { Floods } from './floods.ts';
import { describe, isEventsExchange, isReplyQueue, notFound, type Resource } from '../names.ts';
import { withBlindKeys } from '../routing/blind-copies.ts';
import { type CarbonCopies, carbonCopies } from '../routing/carbon-copies.ts';
import type { ExchangeNode, Graph } from '../routing/tables.ts';

/** Of the broker's own messages that wait to be routed. */
const MAX_DELAYED = 1024;

/** Tells the publisher once, after the last of several queues. */
class JointReceipt implements Receipt {
  private stored = true;

  constructor(
    private readonly receipt: Receipt,
    private remaining: number,
  ) {}

  settled(stored: boolean): void {
    this.stored &&= stored;
    if (--this.remaining === 0) this.receipt.settled(this.stored);
  }
}

export function receiptForEach(receipt: Receipt, queues: number): Receipt {
  return queues === 1 ? receipt : new JointReceipt(receipt, queues);
}

const isReply = ({ exchange, routingKey }: Message): boolean => exchange === '' && isReplyQueue(routingKey);

/** As in RabbitMQ, a reply to a requester that has gone is dropped and not returned. */
function missed(message: Message, receipt: Receipt | undefined): PublishResult {
  if (!isReply(message)) return 'unroutable';
  receipt?.settled(true);
  return 'routed';
}

function visible(published: Message, copies: CarbonCopies | undefined): Message {
  return withoutOwnDeaths(copies?.message ?? published);
}

function stored(message: Message, copies: CarbonCopies | undefined): Message {
  return copies === undefined ? message : withBlindKeys(message, copies.blindKeys);
}

/** Takes one client's messages to the queues that they are routed to. */
export class Publisher {
  readonly congestion: Congestion;
  private readonly federation: Federation;
  private readonly graph: Graph;
  private delayed = 0;

  constructor(
    private readonly context: Context,
    private readonly vhost: string,
  ) {
    this.congestion = new Congestion(context.runtime.clock);
    this.federation = context.federation;
    this.graph = context.tables.graph(vhost);
  }

  /** With `floods`, a message for a flooded queue waits. */
  publish(published: Message, receipt: Receipt | undefined, floods?: Floods): PublishResult {
    if (!mayBeArrival(published)) return this.routeAndSend(published, receipt, floods);
    return this.context.arrivals.admit(this.vhost, published, receipt, (message) =>
      this.routeAndSend(message, receipt, floods),
    );
  }

  private routeAndSend(published: Message, receipt: Receipt | undefined, floods?: Floods): PublishResult {
    const { walk } = this.context;
    const message = this.route(published);
    if (message instanceof Promise) return message;
    if (walk.count === 0 && !(walk.refusal && receipt)) return missed(message, receipt);
    const ebb = floods?.wait(walk.queues, walk.count);
    if (ebb !== undefined) return ebb;
    if (walk.refusal !== undefined) return this.refuse(message, receipt, walk.refusal);
    // A queue may deliver or confirm from inside the call, and that may start another walk: hence the copy.
    const room =
      walk.count === 1
        ? this.send(walk.queues[0] as QueueRecord, message, receipt)
        : this.sendToAll(walk.queues.slice(0, walk.count), message, receipt);
    return room ? 'routed' : 'congested';
  }

  /** As when one of several queues is full, the queues that the message did reach still get it. */
  private refuse(message: Message, receipt: Receipt | undefined, cause: string): PublishResult {
    const { walk } = this.context;
    const room = this.sendToAll(walk.queues.slice(0, walk.count), message, undefined);
    receipt?.settled(false, cause);
    return room ? 'routed' : 'congested';
  }

  plan(published: Message, floods?: Floods): Route | Promise<void> {
    const { walk } = this.context;
    const message = this.route(published);
    if (message instanceof Promise) return message;
    if (walk.refusal !== undefined) throw new BrokerError('PRECONDITION_FAILED', walk.refusal);
    return floods?.wait(walk.queues, walk.count) ?? walk.queues.slice(0, walk.count);
  }

  follow(route: Route, published: Message, receipt: Receipt | undefined): PublishResult {
    if (route.length === 0) return missed(published, receipt);
    // A binding that has been replayed to since would get it neither way.
    if (route.some(({ definition }) => isRetentionQueue(definition.name)))
      return this.publish(published, receipt);
    const { queues } = this.context.catalog;
    const left = route.filter((record) => queues.get(this.vhost, record.definition.name) === record);
    if (left.length === 0 && isReply(published)) return missed(published, receipt);
    const isWhole = left.length === route.length;
    if (!isWhole) receipt?.settled(false);
    const copies = carbonCopies(published);
    const message = stored(visible(published, copies), copies);
    return this.sendToAll(left, message, isWhole ? receipt : undefined) ? 'routed' : 'congested';
  }

  /** For the broker's own messages, which can't wait: a queue that is full misses them. */
  announce(message: Message): void {
    const { walk } = this.context;
    walk.run(this.graph, this.graph.exchange(message.exchange), message, undefined);
    if (walk.waiting !== undefined) return this.announceLater(message, walk.waiting);
    for (const record of walk.queues.slice(0, walk.count)) {
      if (!this.congestion.has(this.federation.queue(record))) this.send(record, message, undefined);
    }
  }

  private announceLater(message: Message, until: Promise<void>): void {
    if (this.delayed >= MAX_DELAYED) return;
    this.delayed++;
    void until
      .then(
        () => this.announce(message),
        () => {},
      )
      .finally(() => this.delayed--);
  }

  /** Leaves the queues in the walk, and returns the message as they keep it. */
  private route(published: Message): Message | Promise<void> {
    const { walk, misses } = this.context;
    const name = published.exchange;
    const exchange = this.graph.exchanges.get(name);
    if (exchange?.definition === undefined) return this.askOrRefuse(name);
    this.checkNotInternal(exchange, name);
    const copies = carbonCopies(published);
    const message = visible(published, copies);
    walk.run(this.graph, exchange, message, copies?.keys);
    const asking = walk.unknownQueues && misses.ask('queue', this.vhost, walk.unknownQueues);
    return walk.waiting ?? asking ?? stored(message, copies);
  }

  private sendToAll(
    records: readonly QueueRecord[],
    message: Message,
    receipt: Receipt | undefined,
  ): boolean {
    const joint = receipt && receiptForEach(receipt, records.length);
    const bridged = copyForBridges(records, message, this.context.runtime.random);
    let full: Queue[] | undefined;
    for (const record of records) {
      const queue = this.federation.queue(record);
      const copy = bridged !== undefined && isBridgeQueue(record) ? bridged : message;
      if (!queue.publish(copy, joint)) (full ??= []).push(queue);
    }
    if (full !== undefined) this.congestion.add(full);
    return full === undefined;
  }

  private send(record: QueueRecord, message: Message, receipt: Receipt | undefined): boolean {
    const queue = this.federation.queue(record);
    if (queue.publish(message, receipt)) return true;
    this.congestion.add([queue]);
    return false;
  }

  private checkNotInternal(exchange: ExchangeNode, name: string): void {
    if (exchange.definition?.internal || isEventsExchange(this.vhost, name))
      throw new BrokerError('ACCESS_REFUSED', `cannot publish to internal ${describe(this.exchange(name))}`);
  }

  private askOrRefuse(name: string): Promise<void> {
    const asking = this.context.misses.ask('exchange', this.vhost, [name]);
    if (asking === undefined) throw notFound(this.exchange(name));
    return asking;
  }

  private exchange(name: string): Resource {
    return { kind: 'exchange', vhost: this.vhost, name };
  }
}
