import type { BrokerId } from '../../../topology/index.ts';
import { IdSet, type ReadonlyIdSet } from '../../model/index.ts';
import type { QueueStatus } from '../api.ts';
import type { Needs } from '../parts.ts';
import {
  type ConsumerOptions,
  type Flow,
  type FlowHandler,
  type Op,
  type OpOf,
  type Request,
  TAKING,
} from '../flow/index.ts';
import type { QueueState } from './queue-state.ts';
import type { ExtensionHost } from './extension-host.ts';
import type { Forwarder } from './forwarder.ts';
import type { Lifetime } from './lifetime.ts';
import { type DeliveryTarget, Subscriber } from './subscribers.ts';
import { DeadlineSubscriber } from './deadline-subscriber.ts';

type Parts = Needs<'gate' | 'store' | 'scheduler'>;

type Refusal = OpOf<'reply'>['refusal'];
const NO_COUNTS: QueueStatus = { ready: 0, unacknowledged: 0, consumers: 0 };

function replyOp(call: number, counts: Partial<QueueStatus> = {}, refusal?: Refusal): OpOf<'reply'> {
  return { type: 'reply', call, refusal, ...NO_COUNTS, ...counts };
}

/** What a session needs of its home, besides the queue's state. */
export interface SessionHost {
  readonly lifetime: Lifetime;
  readonly extensionHost: ExtensionHost | undefined;
  /** Set if the queue is an outbox. */
  readonly forwarder: Pick<Forwarder, 'flush'> | undefined;
  /** Runs the task once the takeover sync is over, so that the home knows what the queue holds. */
  whenInformed(task: () => void): void;
  whenDiskHasRoom(resume: () => void, sender: BrokerId): void;
  clientBrokersChanged(): void;
  left(session: ProxySession, hadConsumers: boolean): void;
  /** Deletes the queue. The flows close later in the turn. */
  delete(): void;
}

/**
 * The home's session with one broker's proxy. It takes that broker's publishes, outcomes and calls, and sends back
 * confirms and answers.
 */
export class ProxySession implements FlowHandler, DeliveryTarget {
  readonly unacked: IdSet;
  /** Whether that broker has, or has had, consumers or unacknowledged deliveries. */
  consuming = false;
  readonly source: number;
  private readonly subscribers = new Map<number, Subscriber>();
  private acceptedUpTo = 0;
  /** The counter after the last publish that must be synced. Later ones wait only for the confirms before them. */
  private coveredUpTo = 0;
  private confirmedUpTo = 0;
  /** Confirms from this counter on only move the proxy's window, and can be lazy. */
  private awaitedUpTo = 0;
  private isAwaited = true;
  private unstored: IdSet | undefined;
  private storingSettles = false;
  private closed = false;
  private hasOvertaken = false;
  private readonly confirmSoon: () => void;

  constructor(
    private readonly parts: Parts,
    private readonly state: QueueState,
    private readonly host: SessionHost,
    readonly flow: Flow,
    attach: OpOf<'attach'>,
  ) {
    this.source = attach.source;
    this.unacked = attach.unacked.clone();
    this.confirmSoon = parts.scheduler.batch(() => this.confirm());
    flow.handler = this;
    flow.send({ type: 'welcome' });
    state.open(this);
    this.settle(attach.settled);
    for (const options of attach.consumers) this.addSubscriber(options);
    this.consuming = attach.consumers.length + attach.unacked.size > 0;
  }

  get awaitsConfirms(): boolean {
    return this.confirmedUpTo < this.acceptedUpTo;
  }

  onOp(op: Op): void {
    if (op.type === 'publish') this.publish(op);
    else if (op.type === 'settle') this.settle(op.ids);
    else if (op.type === 'credit') this.credit(op);
    else if (op.type === 'requeue') this.state.requeue(this, op.ids, op.how);
    else if (op.type === 'reject') this.state.reject(this, op.ids, () => this.acknowledge(op.ids));
    else if (op.type === 'call') this.call(op.call, op.request);
    else if (op.type === 'awaits') this.isAwaited = op.isAwaited;
  }

  onClose(): void {
    this.stop();
    for (const subscriber of this.subscribers.values()) this.state.dispatcher.close(subscriber);
    this.state.close(this);
    this.host.left(this, this.subscribers.size > 0);
  }

  /**
   * Whether this attach, on the shared lane, is an old one that the proxy's attach on a dedicated lane has overtaken.
   * That can happen only once, so a proxy that has really moved back is accepted when it tries again.
   */
  overtook(flow: Flow, { source }: OpOf<'attach'>): boolean {
    if (this.hasOvertaken || this.flow.isShared || !flow.isShared || source !== this.source) return false;
    this.hasOvertaken = true;
    return true;
  }

  /**
   * Confirms the publishes that have been settled already, and so need no disk. That keeps dead letters moving to their
   * consumers when the disk can't take a byte. Only a broker whose own alarm blocks its clients is served so.
   */
  confirmSettled(): void {
    if (!this.awaitsConfirms || !this.parts.gate.hasAlarm(this.flow.peer)) return;
    const unsettled = IdSet.of(this.source, this.confirmedUpTo, this.acceptedUpTo).without(
      this.state.copy.settled,
    );
    this.sendConfirm(unsettled.countersOf(this.source)?.first() ?? this.acceptedUpTo);
  }

  stop(): void {
    this.closed = true;
    this.flow.close();
  }

  private publish(op: OpOf<'publish'>): void {
    // The origin sends its unconfirmed publishes in order, so it needs no confirm for counters below its first.
    if (this.acceptedUpTo === 0) this.acceptedUpTo = this.confirmedUpTo = op.counter;
    if (this.isAwaited) this.awaitedUpTo = op.counter + 1;
    // The origin settles a refused id once it has heard. If it were settled here, a new home would confirm a resend.
    if (this.state.refuses(this.source, op)) return this.flow.send({ type: 'refuse', counter: op.counter });
    this.acceptedUpTo = op.counter + 1;
    if (this.state.accept(this.source, op)) this.coveredUpTo = this.acceptedUpTo;
    this.confirmSoon();
  }

  /** Confirms the accepted publishes once they are stored. Holding this back is what applies back-pressure. */
  private confirm(): void {
    const upTo = this.acceptedUpTo;
    const send = (): void => this.sendConfirm(upTo);
    const isCovered = this.coveredUpTo > this.confirmedUpTo;
    this.host.whenDiskHasRoom(isCovered ? () => this.state.whenStored(send) : send, this.flow.peer);
  }

  private sendConfirm(upTo: number): void {
    if (upTo <= this.confirmedUpTo) return;
    this.flow.send({ type: 'confirm', upTo }, this.confirmedUpTo >= this.awaitedUpTo);
    this.confirmedUpTo = upTo;
  }

  private settle(ids: ReadonlyIdSet): void {
    if (ids.size === 0) return;
    this.state.settle(ids);
    this.acknowledge(ids);
  }

  private acknowledge(ids: ReadonlyIdSet): void {
    (this.unstored ??= new IdSet()).addAll(ids);
    this.storeSettles();
  }

  /** Tells the proxy which acks are stored. Nobody waits for that, so it is batched and shares a publish's sync. */
  private storeSettles(): void {
    if (this.storingSettles || this.unstored === undefined) return;
    this.storingSettles = true;
    this.parts.scheduler.later(() => {
      const ids = this.unstored as IdSet;
      this.unstored = undefined;
      if (this.closed) return;
      this.state.whenStored(() => {
        this.flow.send({ type: 'settleStored', ids }, true);
        this.storingSettles = false;
        this.storeSettles();
      });
    });
  }

  private credit({ consumer, messages, bytes }: OpOf<'credit'>): void {
    const subscriber = this.subscribers.get(consumer);
    if (subscriber === undefined) return;
    subscriber.grant(messages, bytes);
    this.state.dispatcher.subscribers.enqueue(subscriber);
    this.state.dispatcher.wake();
  }

  private call(call: number, request: Request): void {
    const reply = (counts?: Partial<QueueStatus>, refusal?: Refusal): void =>
      this.flow.send(replyOp(call, counts, refusal));
    if (TAKING.includes(request.type)) this.startConsuming();
    // A cancel stops deliveries at once. All answers wait, in order, until the home knows what the queue holds.
    if (request.type === 'cancel') this.removeSubscriber(request.consumer);
    this.host.whenInformed(() => {
      if (!this.closed) this.perform(call, request, reply);
    });
  }

  private perform(
    call: number,
    request: Request,
    reply: (counts?: Partial<QueueStatus>, refusal?: Refusal) => void,
  ): void {
    const { state } = this;
    switch (request.type) {
      case 'consume':
        if (!state.dispatcher.subscribers.admits(request.exclusive)) return reply({}, 'exclusive-consumer');
        this.addSubscriber(request);
        return reply();
      case 'cancel':
        this.removeSubscriber(request.consumer);
        this.host.lifetime.cancelled();
        return reply();
      case 'drain': {
        if (this.host.forwarder !== undefined)
          return this.host.forwarder.flush((isFlushed) => reply({}, isFlushed ? undefined : 'not-empty'));
        const subscriber = this.subscribers.get(request.consumer);
        return subscriber === undefined ? reply() : state.dispatcher.drain(subscriber, reply);
      }
      case 'get':
        this.host.lifetime.used();
        return this.get(call);
      case 'callExtension':
        this.host.lifetime.used();
        if (this.host.extensionHost === undefined) return reply({}, 'in-use');
        return this.host.extensionHost.callExtension(this, call, request.body);
      case 'status':
        this.host.lifetime.used();
        return reply(state.status());
      case 'purge': {
        const ready = state.purge();
        return state.copy.durable ? this.parts.store.afterSync(() => reply({ ready })) : reply({ ready });
      }
      case 'delete': {
        const status = state.status();
        if (request.ifEmpty && !state.isEmpty) return reply({}, 'not-empty');
        if (request.ifUnused && status.consumers > 0) return reply({}, 'in-use');
        reply(status);
        return this.host.delete();
      }
    }
  }

  private get(call: number): void {
    this.state.dispatcher.get({
      isGone: () => this.closed,
      answer: (taken) => {
        if (taken === undefined) return this.flow.send(replyOp(call));
        this.unacked.add(taken.source, taken.counter);
        this.flow.send({ type: 'got', call, ready: this.state.ready, ...taken });
      },
    });
  }

  private startConsuming(): void {
    if (this.consuming) return;
    this.consuming = true;
    this.host.clientBrokersChanged();
  }

  private addSubscriber(options: ConsumerOptions): void {
    const { timing } = options;
    const subscriber = timing
      ? new DeadlineSubscriber(this.state, this.parts.scheduler, this, options, timing)
      : new Subscriber(this, options);
    this.subscribers.set(options.consumer, subscriber);
    this.state.dispatcher.open(subscriber);
  }

  private removeSubscriber(consumer: number): void {
    const subscriber = this.subscribers.get(consumer);
    this.subscribers.delete(consumer);
    if (subscriber !== undefined) this.state.dispatcher.close(subscriber);
  }
}
