import { WireReader } from '../../../codec/amqp091/index.ts';
import type { Message } from '../../../model/index.ts';
import { nextTurn } from '../../common/index.ts';
import { ProtocolError, toProtocolError, unexpectedMethod } from '../errors.ts';
import { type FrameReader, FrameType } from '../frame-reader.ts';
import { LARGE_BODY_BYTES, SLICE_OPERATIONS } from '../limits.ts';
import { encode, Method, NO_METHOD } from '../methods.ts';
import { Assembler, StagedMessage } from './assembler.ts';
import { OperationBacklog, type Operation } from './backlog.ts';
import { ChannelState } from './channel-state.ts';
import { DEFINITION_METHODS } from './definition-methods.ts';
import type { ChannelHost } from './host.ts';
import { MESSAGE_METHODS } from './message-methods.ts';
import { withReplyAddress } from './reply-to.ts';

const HANDLERS = new Map([...DEFINITION_METHODS, ...MESSAGE_METHODS]);

/**
 * The broker's end of one 0-9-1 channel. It carries out the client's operations in order. Each runs as soon as it is
 * read, unless an earlier one is still under way: then it joins the backlog, and the connection's other channels go on.
 */
export class ServerChannel {
  private readonly state: ChannelState;
  private readonly assembler: Assembler;
  private readonly backlog: OperationBacklog;
  private waiting = false;
  /**
   * `ending`: the channel takes no more operations, and closes after its backlog. `released`: it holds nothing any
   * more. `failed`: it holds nothing, and waits for the client's answer to the broker's `channel.close`.
   */
  private phase: 'open' | 'ending' | 'released' | 'failed' = 'open';
  private clientClosed = false;

  constructor(
    private readonly host: ChannelHost,
    readonly id: number,
  ) {
    const advance = (): void => this.advance();
    this.state = new ChannelState(host, id, advance, (error) => this.timeOut(error));
    this.backlog = new OperationBacklog(host);
    this.assembler = new Assembler(host);
  }

  receiveMethod(method: number, args: WireReader): void {
    if (this.phase !== 'open') return this.receiveWhileClosing(method);
    this.assembler.expect('method');
    if (method === Method.basicPublish) this.assembler.publish(args);
    else if (method === Method.channelClose) {
      this.clientClosed = true;
      this.end();
    } else if (this.mayRun(method)) this.run(method, args);
    else {
      const copy = Buffer.from(args.buffer.subarray(args.offset, args.end));
      this.backlog.push({ kind: 'method', method, args: copy });
    }
  }

  receiveContent(frame: FrameReader): void {
    if (this.phase !== 'open') return;
    const message = this.assemble(frame);
    if (message === undefined) return;
    const { mandatory } = this.assembler;
    const { isClear } = this;
    this.backlog.announce(0);
    const isStaged = message instanceof StagedMessage;
    if (isClear && !isStaged && this.publish(message, mandatory)) return;
    this.backlog.push({ kind: 'publish', message, mandatory });
    if (isClear && isStaged) this.advance();
  }

  /** Closes the channel once what it has received is done. */
  end(): void {
    if (this.phase === 'failed') return this.host.channelClosed(this.id);
    if (this.phase !== 'open') return;
    this.phase = 'ending';
    this.state.consumers.ending = true;
    this.assembler.reset();
    this.backlog.announce(0);
    this.advance();
  }

  /** Called when the socket has room again, an alarm starts or ends, or the connection is abandoned. */
  wake(): void {
    this.state.consumers.wakeAll();
    this.advance();
  }

  private get ready(): boolean {
    return !this.waiting && !this.host.writer.output.overflowing;
  }

  /** Whether a message that came now would be published at once. */
  private get isClear(): boolean {
    return this.backlog.isEmpty && this.ready && !this.publishesWait();
  }

  private publishesWait(): boolean {
    return this.host.blocking.blocks() || this.state.publisher.congested;
  }

  private mayRun(method: number): boolean {
    if (!this.ready) return false;
    if (this.backlog.isEmpty) return true;
    // Acks may overtake publishes that wait for room in a queue, because the acks may be what makes that room.
    const settles =
      method === Method.basicAck || method === Method.basicNack || method === Method.basicReject;
    return settles && this.backlog.methods === 0 && this.state.transaction === undefined;
  }

  private assemble(frame: FrameReader): Message | StagedMessage | undefined {
    if (frame.type === FrameType.body) return this.assembler.body(frame);
    try {
      const message = this.assembler.header(frame.payload());
      if (this.assembler.bodyBytes >= LARGE_BODY_BYTES) this.leaveInSocket(this.assembler.bodyBytes);
      return message;
    } catch (error) {
      if (!(error instanceof ProtocolError && error.soft)) throw error;
      this.backlog.push({ kind: 'refusal', error, method: Method.basicPublish });
      this.end();
      return undefined;
    }
  }

  /** A body that would only wait is left unread during an alarm, or if it would take half of staging's free room. */
  private leaveInSocket(bodyBytes: number): void {
    const { blocking, account } = this.host;
    if (!this.isClear && (blocking.blocks() || 2 * bodyBytes > account.staging.roomBytes))
      this.backlog.announce(bodyBytes);
  }

  /** Handles a consumer timeout. Deliveries are requeued at once, even if the channel is blocked and closes later. */
  private timeOut(error: ProtocolError): void {
    this.state.consumers.ending = true;
    void this.state.consumers.close();
    if (this.phase !== 'open') return;
    this.backlog.clear();
    this.backlog.push({ kind: 'refusal', error, method: NO_METHOD });
    this.end();
  }

  private receiveWhileClosing(method: number): void {
    if (method === Method.channelClose) this.clientClosed = true;
    else if (method !== Method.channelCloseOk) return;
    if (this.phase === 'failed') this.closed();
  }

  /** Works through the backlog until it is empty or something has to wait. */
  private advance(): void {
    const { publisher, transaction } = this.state;
    transaction?.wake();
    for (let count = 0; this.ready; count++) {
      const next = this.backlog.first;
      if (next === undefined) {
        if (this.backlog.isAnnounced && !this.publishesWait()) this.backlog.announce(0);
        // A close waits for the congestion to end, or a client could escape back-pressure with a channel for each
        // message.
        if (this.phase === 'ending' && !publisher.congested) this.close();
        return;
      }
      if (next.kind === 'publish' && this.publishesWait()) return;
      if (count < SLICE_OPERATIONS) this.runFirst(next);
      else this.wait(nextTurn(this.host.runtime.clock), Method.basicPublish);
    }
  }

  private runFirst(operation: Operation): void {
    if (operation.kind === 'refusal') this.fail(operation.error, operation.method);
    else if (operation.kind === 'method') {
      this.backlog.dropFirst();
      this.run(operation.method, new WireReader(operation.args));
    } else if (operation.message instanceof StagedMessage)
      this.publishStaged(operation.message, operation.mandatory);
    else if (this.publish(operation.message, operation.mandatory)) this.backlog.dropFirst();
  }

  private publishStaged({ whole, body }: StagedMessage, mandatory: boolean): void {
    if (whole === undefined) this.wait(body.load(), Method.basicPublish);
    else if (this.publish(whole, mandatory)) this.backlog.dropFirst();
  }

  /** Returns false if nothing was published, and the message must be tried again after the channel's wait. */
  private publish(message: Message, mandatory: boolean): boolean {
    try {
      this.host.blocking.checkClear();
      const { transaction, publisher, consumers } = this.state;
      const addressed = withReplyAddress(message, consumers.replies?.address);
      const retry = (transaction ?? publisher).publish(addressed, mandatory);
      const work = retry ?? transaction?.spoolIfTight();
      if (work !== undefined) this.wait(work, Method.basicPublish);
      return retry === undefined;
    } catch (error) {
      this.fail(error, Method.basicPublish);
      return true;
    }
  }

  private run(method: number, args: WireReader): void {
    try {
      const handler = HANDLERS.get(method);
      if (handler === undefined) throw unexpectedMethod(method, `on channel ${this.id}`);
      const work = handler(this.state, args);
      if (work !== undefined) this.wait(work, method);
    } catch (error) {
      this.fail(error, method);
    }
  }

  private wait(work: Promise<void>, method: number): void {
    this.waiting = true;
    work.then(
      () => {
        this.waiting = false;
        this.advance();
      },
      (error: unknown) => {
        this.waiting = false;
        this.fail(error, method);
      },
    );
  }

  private close(): void {
    this.phase = 'released';
    const closed = this.state.release().then(() => this.closed());
    this.wait(closed, Method.channelClose);
  }

  private closed(): void {
    if (this.clientClosed) this.state.reply(encode(Method.channelCloseOk));
    this.host.channelClosed(this.id);
  }

  private fail(cause: unknown, method: number): void {
    const { host } = this;
    const { log } = host.runtime;
    const error = toProtocolError(cause, method, log);
    this.phase = 'failed';
    this.assembler.reset();
    this.backlog.clear();
    this.state.release().catch((failure: unknown) => toProtocolError(failure, method, log));
    if (error.soft) this.state.reply(error.encodeAs(Method.channelClose, method));
    else host.connection.fail(error, method);
    if (this.clientClosed || host.ending) this.closed();
  }
}
