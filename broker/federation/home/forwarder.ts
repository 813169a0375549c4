import { knowsSites } from '../../../topology/index.ts';
import { IdSet, type Placement, type ReadonlyIdSet } from '../../model/index.ts';
import type { QueueRecord } from '../definitions.ts';
import type { ConsumerOptions, FlowHandler, Op } from '../flow/index.ts';
import type { Needs } from '../parts.ts';
import { RETRY_MS } from '../timing.ts';
import type { Taken } from './backlog.ts';
import { FerrySessions } from './ferry-sessions.ts';
import type { QueueState } from './queue-state.ts';
import { type DeliveryTarget, Subscriber } from './subscribers.ts';

type Parts = Needs<'catalog' | 'flows' | 'mesh' | 'recheck' | 'scheduler'>;

const OPTIONS: ConsumerOptions = {
  ...{ consumer: 0, exclusive: false, priority: 0, served: false },
  ...{ selector: undefined, timing: undefined },
};

/** An outbox's one consumer. The dispatcher serves it only while its flow isn't congested. */
class Sender extends Subscriber {
  constructor(
    target: DeliveryTarget,
    private readonly state: QueueState,
    private readonly discarded: IdSet,
  ) {
    super(target, OPTIONS);
  }

  override deliver({ source, counter, redelivered: again, message }: Taken): void {
    const { ageMs } = this.state.copy.stamped(source, counter);
    if (this.discarded.size > 0) {
      const ids = this.discarded.clone();
      this.discarded.removeAll(ids);
      this.target.flow.send({ type: 'settle', ids });
    }
    this.count(message);
    this.target.unacked.add(source, counter);
    this.target.flow.send({ type: 'carry', source, counter, ageMs, again, message });
  }
}

/**
 * At an outbox's home, sends the messages on to their queue's home, and settles them when that lets go of them. Until
 * the link can take a message it stays ready, so that the queue's TTL and length limits apply to it here.
 */
export class Forwarder implements FlowHandler {
  readonly ferries: FerrySessions;
  /** Discarded ids. The queue's home settles them too, or each gap would split its ranges of settled ids for good. */
  private readonly untold = new IdSet();
  private sender: Sender | undefined;
  private sentTo: Placement | undefined;
  /** Set once the queue's home has said what it has. */
  private isWelcomed = false;
  /** Flushes that wait for the outbox to be empty, and those that then wait for the answer to their mark. */
  private unmarked: ((isFlushed: boolean) => void)[] = [];
  private marked: ((isFlushed: boolean) => void)[] = [];
  private stopped = false;

  constructor(
    private readonly parts: Parts,
    private readonly record: QueueRecord,
    private readonly state: QueueState,
  ) {
    this.ferries = new FerrySessions(parts, record, state);
    // The first message to wait has the flow opened or, failing that, the queue's recovery considered.
    const enter = (ids: ReadonlyIdSet): void => {
      if (this.sender === undefined && ids.size === state.ready) parts.recheck.emit(record.key);
    };
    state.backlog.index({ enter, leave() {} });
  }

  /** Follows the queue's placement. An outbox that is empty opens no flow, so it costs a link's return nothing. */
  update(): void {
    const { catalog, flows, mesh } = this.parts;
    const { state } = this;
    const queue = catalog.queues.find(this.record.definition.target as string);
    const placement = queue?.placement;
    if (this.sentTo?.epoch !== placement?.epoch || this.sentTo?.home !== placement?.home) this.disconnect();
    if (this.stopped || this.sender !== undefined || queue === undefined || state.ready === 0) return;
    const { home, epoch } = queue.placement;
    if (state.dispatcher.mode === 'held' || !mesh.reachable(home) || !knowsSites(mesh.member(home))) return;
    const flow = flows.open(
      home,
      { type: 'forward', key: queue.key, epoch, ids: state.backlog.ids.clone() },
      this,
    );
    this.sentTo = placement;
    this.sender = new Sender({ flow, unacked: new IdSet(), confirmSettled() {} }, state, this.untold);
    state.open(this.sender.target);
    state.dispatcher.open(this.sender);
  }

  discarded(ids: ReadonlyIdSet): void {
    this.untold.addAll(ids);
  }

  /** Calls back with true once all that the outbox holds has reached the queue, or with false when it can't soon. */
  flush(done: (isFlushed: boolean) => void): void {
    const { mesh, scheduler } = this.parts;
    this.update();
    if (this.sender === undefined) return done(this.state.ready === 0);
    let isDone = false;
    const finish = (isFlushed: boolean): void => {
      if (!isDone) done(isFlushed);
      isDone = true;
      timer.cancel();
      this.unmarked = this.unmarked.filter((each) => each !== finish);
    };
    const roundTripMs = mesh.distance(this.sender.target.flow.peer)?.ms ?? 0;
    const timer = scheduler.after(500 + 3 * roundTripMs, () => finish(false));
    if (this.unmarked.push(finish) === 1 && this.isWelcomed) this.markWhenEmpty(this.sender);
  }

  onOp(op: Op): void {
    const { state } = this;
    const sender = this.sender as Sender;
    if (op.type === 'settleStored') state.settle(op.ids);
    else if (op.type === 'more') this.marked.shift()?.(true);
    else if (op.type === 'known') {
      sender.target.unacked.addAll(op.ids);
      state.open(sender.target);
    } else if (op.type === 'credit') {
      sender.grant(op.messages, op.bytes);
      state.dispatcher.subscribers.enqueue(sender);
      if (!this.isWelcomed) this.markWhenEmpty(sender);
      this.isWelcomed = true;
    }
  }

  onClose(): void {
    this.disconnect();
    this.parts.scheduler.after(RETRY_MS, () => this.update());
  }

  stop(): void {
    this.stopped = true;
    this.ferries.stop();
    this.sender?.target.flow.close();
  }

  private markWhenEmpty(sender: Sender): void {
    if (this.unmarked.length === 0) return;
    const { flow } = sender.target;
    this.state.dispatcher.drain(sender, () => {
      for (const finish of this.unmarked.splice(0)) {
        if (this.state.ready > 0 || this.sender !== sender) finish(false);
        else {
          this.marked.push(finish);
          flow.send({ type: 'mark', mark: 0 });
        }
      }
    });
  }

  /** What was on its way becomes ready again, flagged. The next home says which of it needn't be sent. */
  private disconnect(): void {
    const { sender, state } = this;
    if (sender === undefined) return;
    this.sender = this.sentTo = undefined;
    this.isWelcomed = false;
    sender.target.flow.close();
    state.dispatcher.close(sender);
    state.close(sender.target);
    for (const finish of [...this.unmarked, ...this.marked.splice(0)]) finish(false);
  }
}
