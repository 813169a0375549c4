import type { Log } from '../../../runtime/index.ts';
import { knowsSites } from '../../../topology/index.ts';
import type { Message, Placement } from '../../model/index.ts';
import {
  type ConsumeOptions,
  type DeleteConditions,
  type Delivery,
  type Queue,
  QueueRefusal,
  type QueueStatus,
  type Receipt,
  type Sink,
  type Subscription,
} from '../api.ts';
import type { Needs } from '../parts.ts';
import { RETRY_MS } from '../timing.ts';
import type { QueueRecord } from '../definitions.ts';
import { type ExtensionAnswer, RESERVED_SOURCES } from '../extension.ts';
import {
  type Flow,
  type FlowHandler,
  IGNORE,
  type Op,
  type OpOf,
  type Request,
  TAKING,
} from '../flow/index.ts';
import type { TaskScheduler } from '../scheduler.ts';
import { type Answer, Calls } from './calls.ts';
import { type ConsumerHost, ProxyConsumer } from './consumer.ts';
import { Unacked } from './unacked.ts';
import { type Unconfirmed, UnconfirmedPublishes, type UnconfirmedTotal } from './unconfirmed-publishes.ts';
import { PublishRoute, type RouteHost } from './publish-route.ts';

export type ProxyParts = Needs<
  | 'catalog'
  | 'flows'
  | 'log'
  | 'mesh'
  | 'outboxes'
  | 'random'
  | 'recheck'
  | 'settingsOf'
  | 'scheduler'
  | 'windowShare'
>;

/** A call to a far home may have to wait for a large message that crosses before its answer. */
const FAR_CALL_MS = 10 * 60_000;

/** A proxy counts as active for this long after a message. */
const ACTIVE_MS = 2000;

type Got = { delivery: Delivery; ready: number } | undefined;

/** What a proxy needs of the collection of all proxies. */
export interface ProxyHost {
  readonly unconfirmedTotal: UnconfirmedTotal;
  /** Reports that a client is waiting at this proxy while the home is unreachable. */
  needed(proxy: QueueProxy): void;
  /** Takes over the publishes that a queue hadn't confirmed when it was deleted. */
  orphaned(record: QueueRecord, items: Unconfirmed[]): void;
}

/**
 * Stands for one queue on a client's broker. It keeps the unconfirmed publishes, the consumers, their unacknowledged
 * deliveries and the open calls, and gives all of them to each new home. That is why clients don't notice a recovery.
 */
export class QueueProxy implements Queue, FlowHandler, ConsumerHost, RouteHost {
  readonly scheduler: TaskScheduler;
  readonly log: Log;
  readonly windowShare: number;
  private readonly publishes: UnconfirmedPublishes;
  private readonly unacked: Unacked;
  private readonly calls: Calls;
  private readonly consumers = new Map<number, ProxyConsumer>();
  private touched: ProxyConsumer[] | undefined = undefined;
  private lastConsumerId = 0;
  private flow: Flow | undefined;
  /** The old flow during a move to another lane. Closing it first would requeue the unacknowledged deliveries. */
  private superseded: Flow | undefined;
  private attachedTo: Placement | undefined;
  /** Set once the home has accepted the flow. Nothing is sent before, as that broker may no longer be the home. */
  private welcomed: Flow | undefined;
  /** Whether the last home knew of consumers here. The next home then waits to hear what is unacknowledged. */
  private consuming = false;
  private ended = false;
  private activeUntilMs = 0;
  private readonly route: PublishRoute;
  private readonly tellSoon: () => void;

  constructor(
    private readonly parts: ProxyParts,
    readonly record: QueueRecord,
    private readonly host: ProxyHost,
  ) {
    this.scheduler = parts.scheduler;
    this.log = parts.log;
    this.windowShare = parts.windowShare;
    this.tellSoon = this.scheduler.batch(() => this.tell());
    const source = RESERVED_SOURCES + parts.random.below(2 ** 53 - RESERVED_SOURCES);
    this.publishes = new UnconfirmedPublishes(
      source,
      host.unconfirmedTotal,
      this.scheduler,
      this.windowShare,
    );
    this.unacked = new Unacked(this.tellSoon);
    this.calls = new Calls(this.scheduler);
    this.route = new PublishRoute(parts, record, this.publishes, this);
  }

  /** Whether a client is waiting for the home. */
  get isBusy(): boolean {
    return (
      (this.route.sender === undefined && !this.publishes.isEmpty) ||
      this.calls.size > 0 ||
      this.consumers.size > 0
    );
  }

  /** Whether it has more than quiet consumers: its messages have moved lately, or a client waits for an answer. */
  get isActive(): boolean {
    if (!this.publishes.isEmpty || !this.unacked.isEmpty || this.calls.size > 0) return true;
    return this.scheduler.roughlyNow() < this.activeUntilMs;
  }

  /** The queue, its outbox, or both, as far as a client waits for a home of them that is unreachable. */
  needs(): QueueRecord[] {
    const { record } = this;
    const isNeeded = this.isBusy && !this.parts.mesh.reachable(record.placement.home);
    return [isNeeded ? record : undefined, this.route.sender?.needed].filter((each) => each !== undefined);
  }

  get isOverHardLimit(): boolean {
    return this.publishes.isOverHardLimit;
  }

  publish(message: Message, receipt: Receipt | undefined, sentBefore = false): boolean {
    return this.post({ message, receipt, sinceMs: this.scheduler.roughlyNow(), salvaged: false, sentBefore });
  }

  post(item: Unconfirmed): boolean {
    if (this.ended) {
      this.host.orphaned(this.record, [item]);
      return true;
    }
    const { sender } = this.route;
    if (sender !== undefined) return sender.post(item);
    const room = this.publishes.add(item, this.welcomed);
    if (this.flow === undefined) this.follow();
    return room;
  }

  whenRoom(resume: () => void): void {
    this.publishes.whenRoom(resume);
  }

  consume(sink: Sink, options: ConsumeOptions): Promise<Subscription> {
    const consumer = new ProxyConsumer(++this.lastConsumerId, options, sink, this);
    return new Promise((resolve, reject) => {
      const accepted = (): void => {
        this.consumers.set(consumer.id, consumer);
        resolve(consumer);
      };
      const refused = (refusal: QueueRefusal): void => {
        // The home may still accept a request that has timed out here, so cancel it.
        if (refusal.reason === 'unavailable') void consumer.cancel();
        reject(refusal);
      };
      this.call({ type: 'consume', ...consumer.describe() }, accepted, refused);
    });
  }

  get(): Promise<Got> {
    return this.chosenRoute().sender?.get(() => this.getNow()) ?? this.getNow();
  }

  private getNow(): Promise<Got> {
    return new Promise((resolve, reject) => {
      const answered = (answer: Answer): void =>
        resolve(
          answer.type === 'got' ? { delivery: this.unacked.take(answer), ready: answer.ready } : undefined,
        );
      this.call({ type: 'get' }, answered, reject);
    });
  }

  callExtension(body: Buffer, waitMs: number): Promise<ExtensionAnswer> {
    return new Promise((resolve, reject) => {
      const answered = (answer: Answer): void =>
        resolve(this.unacked.borrow(answer as OpOf<'extensionAnswer'>));
      this.call({ type: 'callExtension', body }, answered, reject, waitMs);
    });
  }

  forwarded(): Promise<boolean> {
    return this.route.sender?.flush() ?? Promise.resolve(true);
  }

  /** A far queue's counts include what waits for it at this site. Asking for them never gives it a new home. */
  status(): Promise<QueueStatus> {
    return this.chosenRoute().status(async () => {
      const { ready, unacknowledged, consumers } = await this.request({ type: 'status' });
      return { ready, unacknowledged, consumers };
    });
  }

  async purge(): Promise<number> {
    const { sender } = this.chosenRoute();
    const waiting = sender === undefined ? 0 : await sender.purge();
    return waiting + (await this.request({ type: 'purge' })).ready;
  }

  async delete(conditions: DeleteConditions): Promise<number> {
    const { sender } = this.chosenRoute();
    const waiting = sender === undefined ? 0 : await sender.beforeDelete(conditions);
    const ready = waiting + (await this.request({ type: 'delete', ...conditions })).ready;
    // The home's answer can arrive before the catalog's tombstone, and the caller must find the name free.
    if (!this.ended) this.parts.catalog.deleteQueue(this.record);
    return ready;
  }

  async ask(request: Request): Promise<void> {
    if (request.type === 'cancel' && this.parts.settingsOf(this.record.definition).singleActiveConsumer)
      await this.returnDeliveries(request.consumer);
    await this.request(request).catch(() => {});
  }

  touch(consumer: ProxyConsumer): void {
    if (consumer.isTouched) return;
    consumer.isTouched = true;
    if (this.touched === undefined) this.touched = [consumer];
    else this.touched.push(consumer);
    this.tellSoon();
  }

  forget(consumer: ProxyConsumer): void {
    this.consumers.delete(consumer.id);
  }

  /** Attaches to the queue's present home, if the proxy has work for it and can reach it. */
  follow(): void {
    if (this.ended) return;
    const { placement, key } = this.record;
    const { flows, mesh } = this.parts;
    const dedicated = flows.dedicated.get(key);
    this.publishes.policedBytes = dedicated?.windowBytes;
    this.route.choose(dedicated !== undefined, this.attachedTo?.home);
    // Detaching from a replaced home makes the proxy ignore whatever that still sends.
    if (this.attachedTo?.epoch !== placement.epoch || this.attachedTo.home !== placement.home) this.detach();
    if (flows.isMisplaced(this.flow, key)) return this.changeLane(this.flow as Flow, placement);
    if (this.flow !== undefined) return;
    if (!(this.isBusy || this.consuming || !this.unacked.isEmpty || dedicated?.isOrigin)) return;
    if (mesh.reachable(placement.home)) return this.attach(placement);
    if (this.record.definition.owner !== undefined) {
      this.calls.failAll('unavailable');
      // Only a broker that knows outboxes can be sent later what is kept for it.
      if (this.route.isDirect) this.publishes.confirm(Infinity);
      return;
    }
    if (mesh.isFar(placement.home)) this.calls.fail('status');
    if (this.isBusy) this.host.needed(this);
  }

  /** Like `follow`, but a quiet proxy waits for its queue's turn, since thousands may have to follow at once. */
  followInTurn(): void {
    if (this.isActive) this.follow();
    else this.parts.recheck.emit(this.record.key);
  }

  needsOutbox(): void {
    this.host.needed(this);
  }

  leftOutbox(): void {
    if (this.welcomed !== undefined) this.publishes.resend(this.welcomed);
    this.scheduler.soon(() => this.follow());
  }

  /** Called when the queue has been deleted. */
  end(): void {
    this.ended = true;
    this.route.sender?.stop();
    this.host.orphaned(this.record, this.publishes.abandon());
    for (const consumer of this.consumers.values()) consumer.evict();
    // The tombstone can overtake the answer to this broker's own delete, so wait for the home to close the flow.
    if (this.welcomed === undefined || !this.calls.has('delete')) this.onClose();
  }

  onOp(op: Op): void {
    if (op.type === 'deliver') this.onDeliver(op, undefined);
    else if (op.type === 'timed') this.onDeliver(op, this.scheduler.now() - op.ageMs);
    else if (op.type === 'confirm') this.publishes.confirm(op.upTo);
    else if (op.type === 'refuse') this.onRefuse(op.counter);
    else if (op.type === 'settleStored') this.unacked.stored(op.ids);
    else if (op.type === 'welcome') this.onWelcome(this.flow as Flow);
    else if (op.type === 'skipped') this.consumers.get(op.consumer)?.sink.skipped?.(op.late, op.superseded);
    else if (op.type === 'reply') this.calls.reply(op.call, op);
    else if (op.type === 'got' && !this.calls.reply(op.call, op)) this.unacked.take(op).giveBack();
    else if (op.type === 'extensionAnswer' && !this.calls.reply(op.call, op))
      this.unacked.borrow(op).release();
  }

  onClose(): void {
    this.detach();
    if (this.ended) this.calls.failAll('deleted');
    else this.scheduler.after(RETRY_MS, () => this.followInTurn());
  }

  /** A proxy that has had no work hasn't chosen yet, and its site's outbox may hold other brokers' publishes. */
  private chosenRoute(): PublishRoute {
    if (this.flow === undefined) this.follow();
    return this.route;
  }

  private attach(placement: Placement): void {
    this.attachedTo = placement;
    const consumers = Array.from(this.consumers.values(), (consumer) => consumer.describe());
    const report = this.unacked.report();
    const { key } = this.record;
    const attach = { key, epoch: placement.epoch, source: this.publishes.source, consumers, ...report };
    this.flow = this.parts.flows.open(placement.home, { type: 'attach', ...attach }, this);
    this.consuming = consumers.length + report.unacked.size > 0;
  }

  /** Attaches again over a dedicated lane. The home closes the old flow when the new one arrives. */
  private changeLane(flow: Flow, placement: Placement): void {
    flow.handler = IGNORE;
    this.superseded = flow;
    this.welcomed = undefined;
    this.attach(placement);
  }

  private detach(): void {
    this.superseded?.close();
    this.superseded = undefined;
    this.flow?.close();
    this.flow = undefined;
    this.welcomed = undefined;
    this.attachedTo = undefined;
  }

  private onWelcome(flow: Flow): void {
    this.welcomed = flow;
    const { mesh } = this.parts;
    if (flow.isShared && !mesh.isFar(flow.peer) && knowsSites(mesh.member(flow.peer)))
      this.publishes.allowLazyConfirms(flow);
    if (this.route.sender === undefined) this.publishes.resend(flow);
    for (const consumer of this.consumers.values()) consumer.restart();
    this.tell();
    this.calls.resend(flow);
    this.consuming ||= TAKING.some((type) => this.calls.has(type));
  }

  /** Returns what is in transit to a single active consumer that cancels, so that the next one starts with it. */
  private async returnDeliveries(consumer: number): Promise<void> {
    if (this.welcomed === undefined) return;
    this.welcomed.send({ type: 'credit', consumer, messages: 0, bytes: 0 });
    await this.ask({ type: 'drain', consumer });
    this.tell();
  }

  private onRefuse(counter: number): void {
    this.unacked.note(this.publishes.source, counter, 'settled');
    this.publishes.refuse(counter);
  }

  private onDeliver(op: OpOf<'deliver' | 'timed'>, publishedAtMs: number | undefined): void {
    const consumer = this.consumers.get(op.consumer);
    const delivery = this.unacked.take(op);
    delivery.publishedAtMs = publishedAtMs;
    this.activeUntilMs = this.scheduler.roughlyNow() + ACTIVE_MS;
    if (consumer === undefined) delivery.giveBack();
    else consumer.receive(delivery);
  }

  /** Sends the home this turn's outcomes, then the credit. In that order a requeued message is the next delivered. */
  private tell(): void {
    const { touched = [] } = this;
    this.touched = undefined;
    for (const consumer of touched) consumer.isTouched = false;
    for (const consumer of touched) consumer.serve();
    if (this.welcomed === undefined) return this.follow();
    // A consumer's acks can wait, since its cancel will carry them. Those of a get may be the client's last word.
    this.unacked.tell(this.welcomed, touched.length > 0);
    for (const consumer of touched) consumer.grant(this.welcomed);
  }

  private request(request: Request): Promise<OpOf<'reply'>> {
    return new Promise((resolve, reject) =>
      this.call(request, (answer) => resolve(answer as OpOf<'reply'>), reject),
    );
  }

  private call(
    request: Request,
    answered: (answer: Answer) => void,
    refused: (why: QueueRefusal) => void,
    waitMs = 0,
  ): void {
    if (this.ended) return refused(new QueueRefusal('deleted'));
    if (this.welcomed !== undefined) {
      // Send earlier acks first, so the request sees their effect. Not for a cancel: the consumer would be sent again
      // what it has just given back.
      if (request.type !== 'cancel') this.tell();
      this.consuming ||= TAKING.includes(request.type);
    }
    const farMs =
      this.parts.mesh.isFar(this.record.placement.home) && request.type !== 'status' ? FAR_CALL_MS : 0;
    this.calls.make(request, this.welcomed, answered, refused, waitMs + farMs);
    this.follow();
  }
}
