import { withoutOwnDeaths } from '../../codec/convert/index.ts';
import type { Queue, QueueRecord, Receipt } from '../../federation/index.ts';
import type { Message } from '../../model/index.ts';
import type { PublishResult, Route } from '../api.ts';
import { BrokerError, invalid } from '../errors.ts';
import type { CoreParts, Hooks, Interceptor } from '../feature.ts';
import {
  describe,
  isEventsExchange,
  isFeatureQueue,
  isReplyQueue,
  notFound,
  type Resource,
} from '../names.ts';
import {
  type CarbonCopies,
  carbonCopies,
  type Graph,
  type NegativeCache,
  type RoutingTables,
  type Walk,
  withBlindKeys,
} from '../routing/index.ts';
import { BackPressure } from './back-pressure.ts';

export interface PublisherParts extends Pick<CoreParts, 'runtime' | 'federation'> {
  readonly tables: RoutingTables;
  readonly walk: Walk;
  readonly negativeCache: NegativeCache;
  readonly hooks: readonly Hooks[];
}

/** Settles a publisher's receipt once, after the last of several queues has answered. */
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

/** The message as routers and consumers see it. `stored` adds the BCC keys that only queues keep. */
function visible(published: Message, copies: CarbonCopies | undefined): Message {
  return withoutOwnDeaths(copies?.message ?? published);
}

function stored(message: Message, copies: CarbonCopies | undefined): Message {
  return copies === undefined ? message : withBlindKeys(message, copies.blindKeys);
}

/** Takes one client's messages to the queues that they are routed to. The caller has checked the permissions. */
export class Publisher {
  readonly backPressure: BackPressure;
  private readonly graph: Graph;
  private readonly interceptors: readonly Interceptor[];
  private readonly fanOuts: readonly Hooks[];

  constructor(
    private readonly parts: PublisherParts,
    private readonly vhost: string,
  ) {
    this.backPressure = new BackPressure(parts.runtime.clock, parts.federation);
    this.graph = parts.tables.graph(vhost);
    this.interceptors = parts.hooks.flatMap((each) => each.interceptor ?? []);
    this.fanOuts = parts.hooks.filter((each) => each.fanOut !== undefined);
  }

  /** With `mayHoldBack`, a message for an overloaded queue is not published, and the result is a promise. */
  publish(published: Message, receipt: Receipt | undefined, mayHoldBack: boolean): PublishResult {
    for (const each of this.interceptors)
      if (each.takes(published)) return this.intercept(each, published, receipt, mayHoldBack);
    return this.routeAndSend(published, receipt, mayHoldBack);
  }

  /** Routes a message without publishing it, as a transaction does before its commit. `follow` publishes it. */
  plan(published: Message, mayHoldBack = false): Route | Promise<void> {
    const { walk } = this.parts;
    const message = this.route(published);
    if (message instanceof Promise) return message;
    if (walk.refusal !== undefined) throw invalid(walk.refusal);
    return (mayHoldBack && this.backPressure.holdBack(walk.queues, walk.count)) || walk.reached();
  }

  follow(route: Route, published: Message, receipt: Receipt | undefined): PublishResult {
    if (route.length === 0) return missed(published, receipt);
    // A feature may have filled a new binding's queue from the side queue since the route was planned. That queue would
    // get this message neither from the side queue nor by the old route, so the message is routed again.
    if (route.some(({ definition }) => isFeatureQueue(definition.name)))
      return this.publish(published, receipt, false);
    const { queues } = this.parts.federation.catalog;
    const left = route.filter((record) => queues.get(this.vhost, record.definition.name) === record);
    if (left.length === 0 && isReply(published)) return missed(published, receipt);
    const isWhole = left.length === route.length;
    if (!isWhole) receipt?.settled(false);
    const copies = carbonCopies(published);
    return this.sendToAll(left, stored(visible(published, copies), copies), isWhole ? receipt : undefined);
  }

  /** This is apart from `publish`, where its closure would cost every message an allocation. */
  private intercept(
    by: Interceptor,
    message: Message,
    receipt: Receipt | undefined,
    mayHoldBack: boolean,
  ): PublishResult {
    return by.publish(this.vhost, message, receipt, (next) => this.routeAndSend(next, receipt, mayHoldBack));
  }

  private routeAndSend(
    published: Message,
    receipt: Receipt | undefined,
    mayHoldBack: boolean,
  ): PublishResult {
    const { walk } = this.parts;
    const message = this.route(published);
    if (message instanceof Promise) return message;
    const { queues, count, refusal } = walk;
    if (count === 0 && !(refusal && receipt)) return missed(message, receipt);
    const heldBack = mayHoldBack && this.backPressure.holdBack(queues, count);
    if (heldBack) return heldBack;
    if (count === 1 && refusal === undefined) return this.send(queues[0] as QueueRecord, message, receipt);
    // A queue may deliver or confirm from inside its `publish`, and that may start another walk, so the result is copied.
    const result = this.sendToAll(walk.reached(), message, refusal === undefined ? receipt : undefined);
    // As when one of several queues is full, the queues that a refused message did reach still get it.
    if (refusal !== undefined) receipt?.settled(false, refusal);
    return result;
  }

  /** Leaves the message's queues in `walk`, and returns the message in the form in which queues store it. */
  private route(published: Message): Message | Promise<void> {
    const { walk, negativeCache } = this.parts;
    const name = published.exchange;
    const exchange = this.graph.exchanges.get(name);
    if (exchange?.definition === undefined) return this.askOrRefuse(name);
    if (exchange.definition.internal || isEventsExchange(this.vhost, name))
      throw new BrokerError('ACCESS_REFUSED', `cannot publish to internal ${describe(this.exchange(name))}`);
    const copies = carbonCopies(published);
    const message = visible(published, copies);
    walk.run(this.graph, exchange, message, copies?.keys);
    const asking = walk.unknownQueues && negativeCache.ask('queue', this.vhost, walk.unknownQueues);
    return walk.waiting ?? asking ?? stored(message, copies);
  }

  private sendToAll(records: Route, message: Message, receipt: Receipt | undefined): PublishResult {
    const joint = receipt && receiptForEach(receipt, records.length);
    let messageFor: ((queue: QueueRecord) => Message) | undefined;
    for (const hooks of this.fanOuts) messageFor ??= hooks.fanOut?.(records, message);
    let full: Queue[] | undefined;
    for (const record of records) {
      const queue = this.parts.federation.queue(record);
      if (!queue.publish(messageFor?.(record) ?? message, joint)) (full ??= []).push(queue);
    }
    return full === undefined ? 'routed' : this.pause(full);
  }

  private send(record: QueueRecord, message: Message, receipt: Receipt | undefined): PublishResult {
    const queue = this.parts.federation.queue(record);
    return queue.publish(message, receipt) ? 'routed' : this.pause([queue]);
  }

  private pause(full: readonly Queue[]): PublishResult {
    this.backPressure.pause(full);
    return 'congested';
  }

  private askOrRefuse(name: string): Promise<void> {
    const asking = this.parts.negativeCache.ask('exchange', this.vhost, [name]);
    if (asking === undefined) throw notFound(this.exchange(name));
    return asking;
  }

  private exchange(name: string): Resource {
    return { kind: 'exchange', vhost: this.vhost, name };
  }
}
