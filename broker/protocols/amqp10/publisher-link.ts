/** A link on which the client sends. It publishes the messages in its frames, and grants credit as they are stored. */
import { Code, Sections } from '../../codec/amqp10/index.ts';
import type { Alarm, PublishResult, StagedBody } from '../../core/index.ts';
import type { Receipt } from '../../federation/index.ts';
import { type Attempt, Congestion, retryPublish } from '../common/index.ts';
import { AmqpError, noTransactions, queueDeleted, refusalOf } from './errors.ts';
import type { Frame } from './frame-reader.ts';
import { MAX_MESSAGE_BYTES, PUBLISHER_WINDOW } from './limits.ts';
import { FlowField, type Link, type LinkHost } from './link.ts';
import { ACCEPTED, RELEASED, rejected } from './outcomes.ts';
import type { Attach } from './rhea/index.ts';

const TransferField = { id: 1, format: 3, settled: 4, more: 5, state: 7, aborted: 9 } as const;
/** Smaller grants would cost a flow frame for every few messages. */
const MIN_GRANT = PUBLISHER_WINDOW / 4;
const NOT_STORED = rejected(new AmqpError('amqp:resource-limit-exceeded', 'a queue refused the message'));

/** Where a link's messages go. `publish` answers as the core's does, and refuses a message by throwing. */
export interface Target {
  /** Whether the target is a single queue, in which case an unroutable message means that the queue was deleted. */
  readonly isQueue: boolean;
  /** True of `/management`, which stores nothing and may be needed to end an alarm. */
  readonly ignoresAlarm?: boolean;
  publish(message: Sections, receipt: Receipt): PublishResult;
}

/** One delivery, from its first frame until it is stored. */
class Incoming implements Receipt {
  presettled = false;
  bytes = 0;
  /** The frames so far, of a message that has several. It is released when the message is published or refused. */
  staged: StagedBody | undefined = undefined;
  refusal: AmqpError | undefined = undefined;

  constructor(
    private readonly link: PublisherLink,
    readonly id: number,
  ) {}

  settled(stored: boolean, cause?: string): void {
    if (cause === undefined) this.link.finish(this, stored ? ACCEPTED : NOT_STORED);
    else this.link.finish(this, rejected(new AmqpError('amqp:precondition-failed', cause)));
  }
}

export class PublisherLink implements Link {
  private readonly handle: number;
  private readonly settlesSecond: boolean;
  private deliveryCount: number;
  private credit = 0;
  /** Credit that an alarm took back, which messages already on their way may still use. */
  private revoked = 0;
  private readonly alarm: Alarm | undefined;
  private stopWatching: (() => void) | undefined = undefined;
  /** Deliveries that have begun and have no outcome yet. */
  private unfinished = 0;
  private partial: Incoming | undefined = undefined;
  private readonly congestion: Congestion;
  private grantDue = false;
  private released = false;

  constructor(
    private readonly host: LinkHost,
    attach: Attach,
    private readonly target: Target,
  ) {
    this.handle = attach.handle;
    this.settlesSecond = attach.settlesSecond;
    this.deliveryCount = attach.deliveryCount;
    this.alarm = target.ignoresAlarm ? undefined : host.connection.alarm;
    this.congestion = new Congestion(host.connection.client, () => this.grantSoon());
  }

  start(): void {
    if (!this.released) this.stopWatching = this.alarm?.changed.on(() => this.onAlarmChange());
    this.grant();
  }

  flow(frame: Frame): void {
    // A sender may give up credit by advancing its delivery count.
    const skipped = ((frame.uint(FlowField.deliveryCount) ?? this.deliveryCount) - this.deliveryCount) | 0;
    if (skipped > 0 && this.partial === undefined) {
      this.deliveryCount = (this.deliveryCount + skipped) >>> 0;
      this.credit = Math.max(0, this.credit - skipped);
      this.grantSoon();
    }
    if (frame.flag(FlowField.echo)) this.sendFlow();
  }

  release(): void {
    this.released = true;
    this.stopWatching?.();
    this.takePartial()?.release();
  }

  transfer(frame: Frame): void {
    const incoming = this.partial ?? this.begin(frame);
    if (incoming === undefined) return;
    incoming.presettled ||= frame.flag(TransferField.settled);
    if (frame.flag(TransferField.aborted)) {
      this.takePartial()?.release();
      this.unfinished--;
      this.grantSoon();
    } else if (incoming.bytes + frame.payload.length > MAX_MESSAGE_BYTES) {
      const description = `a message is over the limit of ${MAX_MESSAGE_BYTES} bytes`;
      this.fail('amqp:link:message-size-exceeded', description);
    } else if (this.partial === undefined && !frame.flag(TransferField.more)) {
      incoming.bytes = frame.payload.length;
      this.host.connection.countUnstored(incoming.bytes);
      this.publishFrame(incoming, frame.payload);
    } else {
      this.extend(incoming, frame.payload);
      if (frame.flag(TransferField.more)) return;
      this.host.connection.countUnstored(incoming.bytes);
      this.publishStaged(incoming, this.takePartial() as StagedBody);
    }
  }

  finish(incoming: Incoming, state: Buffer): undefined {
    this.unfinished--;
    this.host.connection.countUnstored(-incoming.bytes);
    if (this.released) return;
    if (!incoming.presettled) this.host.confirm(incoming.id, state, !this.settlesSecond);
    this.grantSoon();
  }

  private begin(frame: Frame): Incoming | undefined {
    const id = frame.uint(TransferField.id);
    if (id === undefined)
      return this.fail('amqp:invalid-field', "a delivery's first frame has no delivery-id");
    if (this.credit + this.revoked === 0)
      return this.fail('amqp:link:transfer-limit-exceeded', 'a message came without credit');
    if (this.credit > 0) this.credit--;
    else this.revoked--;
    this.unfinished++;
    this.deliveryCount = (this.deliveryCount + 1) >>> 0;
    const incoming = new Incoming(this, id);
    const format = frame.uint(TransferField.format) ?? 0;
    if (format !== 0)
      incoming.refusal = new AmqpError('amqp:not-implemented', `message format ${format} is unknown`);
    if (frame.kind(TransferField.state) === Code.transactionalState) incoming.refusal = noTransactions();
    return incoming;
  }

  private extend(incoming: Incoming, payload: Buffer): void {
    this.partial = incoming;
    const { connection } = this.host;
    const writing = (incoming.staged ??= connection.account.begin(0, MAX_MESSAGE_BYTES)).append(payload);
    if (writing !== undefined) connection.hold(writing);
    incoming.bytes += payload.length;
    connection.countPartial(payload.length);
  }

  private takePartial(): StagedBody | undefined {
    const { partial } = this;
    if (partial === undefined) return undefined;
    const { staged } = partial;
    this.partial = undefined;
    partial.staged = undefined;
    this.host.connection.countPartial(-partial.bytes);
    return staged;
  }

  private publishFrame(incoming: Incoming, payload: Buffer): void {
    const waiting = this.publish(incoming, payload);
    if (waiting === undefined) return;
    const { account } = this.host.connection;
    account.count(payload.length);
    const done = (): void => account.count(-payload.length);
    this.retry(incoming, waiting, () => this.publish(incoming, payload), done);
  }

  private publishStaged(incoming: Incoming, staged: StagedBody): void {
    const attempt: Attempt = () => {
      const { bytes } = staged;
      return bytes === undefined ? staged.load() : this.publish(incoming, bytes);
    };
    const waiting = attempt();
    if (waiting === undefined) staged.release();
    else this.retry(incoming, waiting, attempt, () => staged.release());
  }

  /** The connection's later frames wait meanwhile. `done` frees the message's memory, however the retries end. */
  private retry(incoming: Incoming, waiting: Promise<void>, attempt: Attempt, done: () => void): void {
    const again: Attempt = () => (this.released ? this.finish(incoming, RELEASED) : attempt());
    const retried = retryPublish(waiting, again).finally(done);
    this.host.connection.hold(retried.catch((error: unknown) => this.refuse(incoming, error)));
  }

  /** Makes one attempt. A promise means that nothing was published, and that it must be tried again. */
  private publish(incoming: Incoming, payload: Buffer): Promise<void> | undefined {
    let result: PublishResult;
    try {
      if (incoming.refusal) throw incoming.refusal;
      result = this.target.publish(Sections.inAnyOrder(payload), incoming);
    } catch (error) {
      this.refuse(incoming, error);
      return undefined;
    }
    if (result === 'unroutable') this.giveBack(incoming);
    else if (result === 'congested') this.congestion.begin();
    return typeof result === 'string' ? undefined : result;
  }

  private giveBack(incoming: Incoming): void {
    this.finish(incoming, RELEASED);
    if (this.target.isQueue) this.host.detach(this.handle, queueDeleted());
  }

  /** A pre-settled message has no outcome to carry the error, so the link ends with it. */
  private refuse(incoming: Incoming, error: unknown): void {
    const refusal = refusalOf(error);
    this.finish(incoming, rejected(refusal));
    if (incoming.presettled && !this.released) this.host.detach(this.handle, refusal);
  }

  private fail(condition: AmqpError['condition'], description: string): undefined {
    this.host.detach(this.handle, new AmqpError(condition, description));
    return undefined;
  }

  /** Takes the link's credit back when an alarm starts, and grants it again when the alarm ends. */
  private onAlarmChange(): void {
    if (this.alarm?.reason === undefined) return this.grantSoon();
    if (this.credit === 0) return;
    this.revoked += this.credit;
    this.credit = 0;
    this.sendFlow();
  }

  private get grantable(): number {
    const stopped = this.congestion.isActive || this.released || this.alarm?.reason !== undefined;
    return stopped ? 0 : PUBLISHER_WINDOW - this.unfinished - this.credit;
  }

  /** Grants credit at the end of the turn, since a receipt may come from inside a publish that returns `congested`. */
  private grantSoon(): void {
    if (this.grantDue || this.grantable < MIN_GRANT) return;
    this.grantDue = true;
    this.host.connection.output.beforeFlush(() => this.grant());
  }

  private grant(): void {
    this.grantDue = false;
    if (this.grantable < MIN_GRANT) return;
    this.revoked = Math.max(0, this.revoked - this.grantable);
    this.credit += this.grantable;
    this.sendFlow();
  }

  private sendFlow(): void {
    const { handle, deliveryCount, credit } = this;
    this.host.sendFlow({ handle, deliveryCount, credit, drain: false });
  }
}
