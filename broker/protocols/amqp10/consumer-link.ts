/** A link on which the client receives. It consumes from a queue within its credit, and answers drain and echo. */
import type { ConsumerLabel } from '../../core/index.ts';
import type { Delivery, Sink, Subscription } from '../../federation/index.ts';
import type { Message } from '../../model/index.ts';
import { Envelopes } from './envelope.ts';
import { AmqpError, queueDeleted } from './errors.ts';
import type { Frame } from './frame-reader.ts';
import { FlowField, type Link, type LinkHost } from './link.ts';
import { type Action, actionOf } from './outcomes.ts';
import type { Attach, Terminus } from './rhea/index.ts';
import type { Sender } from './session-deliveries.ts';

export class ConsumerLink implements Link, Sink, Sender {
  readonly handle: number;
  readonly presettled: boolean;
  readonly defaultAction: Action;
  /** The queue's name, which is empty for a link to `/management`. */
  queue = '';
  /** The selector of a link that has a queue to itself. Messages that don't match are acked unsent. */
  dropsUnless: ((message: Message) => boolean) | undefined = undefined;
  private readonly name: string;
  private readonly maxMessageBytes: number;
  private readonly envelopes = new Envelopes();
  private subscription: Subscription | undefined = undefined;
  private state: 'attaching' | 'cancelled' | 'attached' | 'released' = 'attaching';
  private deliveryCount = 0;
  private linkCredit = 0;
  /** The drain mode of the client's last flow. */
  private drains = false;
  /** `asking`: the queue is being asked for all that it has. `stale`: a later flow or delivery voids its answer. */
  private drainStep: 'none' | 'due' | 'asking' | 'stale' = 'none';
  private owesFlow = false;

  constructor(
    private readonly host: LinkHost,
    attach: Attach,
    source: Terminus,
  ) {
    this.name = attach.name;
    this.handle = attach.handle;
    this.presettled = attach.presettled;
    this.maxMessageBytes = attach.maxMessageBytes;
    this.defaultAction = actionOf(source.defaultOutcome) ?? 'requeue';
  }

  subscribed(subscription: Subscription): void {
    this.subscription = subscription;
  }

  start(): void {
    const cancelled = this.state === 'cancelled';
    this.state = 'attached';
    this.host.deliveries.senders.add(this);
    if (cancelled) this.cancelled();
  }

  flow(frame: Frame): void {
    const credit = frame.uint(FlowField.credit);
    if (credit !== undefined) {
      const inFlight = (this.deliveryCount - (frame.uint(FlowField.deliveryCount) ?? 0)) | 0;
      this.linkCredit = Math.max(0, credit - Math.max(0, inFlight));
    }
    this.drains = frame.flag(FlowField.drain);
    this.owesFlow ||= frame.flag(FlowField.echo);
    if (this.drainStep === 'asking' || this.drainStep === 'stale') this.drainStep = 'stale';
    else this.drainStep = this.drains ? 'due' : 'none';
    this.wake();
  }

  release(): void {
    if (this.state === 'released') return;
    this.state = 'released';
    void this.subscription?.cancel();
    this.host.deliveries.drop(this);
  }

  wake(): void {
    if (this.state !== 'attached') return;
    this.subscription?.wake();
    if (this.drainStep === 'due') this.drain();
    this.answer();
  }

  label(): ConsumerLabel {
    return { tag: this.name, channel: undefined, ackRequired: !this.presettled, prefetch: this.linkCredit };
  }

  credit(): number {
    return this.host.deliveries.room(this.linkCredit);
  }

  deliver(delivery: Delivery): void {
    // A drain that delivers may then stop for lack of room, or at a dropped message, with more left: ask again.
    if (this.drainStep === 'asking') this.drainStep = 'stale';
    if (this.dropsUnless?.(delivery.message) === false) return delivery.ack();
    const pieces = this.envelopes.wrap(delivery);
    let bytes = 0;
    for (const piece of pieces) bytes += piece.length;
    if (bytes > this.maxMessageBytes) {
      const description = `a message of ${bytes} bytes is over the link's limit of ${this.maxMessageBytes}`;
      this.host.detach(this.handle, new AmqpError('amqp:link:message-size-exceeded', description));
      delivery.requeue();
      return;
    }
    this.linkCredit--;
    this.deliveryCount = (this.deliveryCount + 1) >>> 0;
    this.host.deliveries.send(this, delivery, pieces, bytes);
  }

  cancelled(): void {
    if (this.state === 'attaching') this.state = 'cancelled';
    else this.host.detach(this.handle, queueDeleted());
  }

  /** Asks the queue for all that it has. Unused credit is given up only after a round with room and no delivery. */
  private drain(): void {
    if (this.linkCredit === 0) return this.drained();
    if (this.credit() === 0) return;
    this.drainStep = 'asking';
    const done = (): void => {
      if (this.drainStep === 'asking' && this.credit() > 0) this.drained();
      else this.drainStep = this.drains ? 'due' : 'none';
      this.wake();
    };
    // The drain fails if the queue is gone or out of reach. In both cases no message is available now.
    this.subscription?.drain().then(done, done);
  }

  private drained(): void {
    this.drainStep = 'none';
    this.deliveryCount = (this.deliveryCount + this.linkCredit) >>> 0;
    this.linkCredit = 0;
    this.owesFlow = true;
  }

  /** Sends the flow frame that is owed. Its delivery count includes unwritten deliveries, so it waits for those. */
  private answer(): void {
    if (!this.owesFlow || this.state !== 'attached' || !this.host.deliveries.caughtUp()) return;
    this.owesFlow = false;
    const { handle, deliveryCount, linkCredit: credit, drains: drain } = this;
    this.host.sendFlow({ handle, deliveryCount, credit, drain });
  }
}
