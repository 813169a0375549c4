import type { Runtime } from '../../../runtime/index.ts';
import {
  type Client,
  type ConnectionState,
  StagingAccount,
  UnackedBudget,
  unlimitedStaging,
} from '../../core/index.ts';
import type { WireReader } from '../../codec/amqp091/index.ts';
import { Blocking } from './blocking.ts';
import { Channel } from './channel.ts';
import { ProtocolError } from './errors.ts';
import type { FrameReader } from './frame-reader.ts';
import type { FrameWriter } from './frame-writer.ts';
import type { Agreement } from './handshake.ts';
import { BACKLOG_BYTES, CONSUMER_BACKLOG_BYTES, TIGHT_BACKLOG_SHARE } from './limits.ts';
import { decode, encode, Method } from './methods.ts';
import { rotate } from './rotate.ts';
import type { Session } from './session.ts';

interface Owner {
  scheduleTurn(): void;
  pauseFor(work: Promise<void>, method: number): void;
  readAheadBytes(): number;
  fail(error: ProtocolError, method: number): void;
}

/** The channels of an open connection, and what they share. */
export class Channels implements Session {
  readonly client: Client;
  readonly cancelNotify: boolean;
  readonly blocking: Blocking;
  readonly account: StagingAccount;
  readonly unackedBudget: UnackedBudget;
  readonly consumerTimeoutMs: number | undefined;
  ending = false;
  abandoned = false;
  backlogBytes = 0;
  unfinishedBytes = 0;
  transactionBytes = 0;
  inHand = 0;

  private readonly properties: Buffer;
  private readonly maxChannels: number;
  private readonly byId = new Map<number, Channel>();
  /** Frames come in runs for one channel. */
  private latest: Channel | undefined = undefined;
  private readonly batches: { flush(): void }[] = [];
  private onEnded: (() => void) | undefined = undefined;

  constructor(
    readonly runtime: Runtime,
    readonly writer: FrameWriter,
    private readonly owner: Owner,
    agreement: Agreement,
  ) {
    this.client = agreement.client;
    this.cancelNotify = agreement.cancelNotify;
    this.blocking = new Blocking(agreement, writer, this);
    const staging = agreement.alarm?.staging ?? unlimitedStaging(runtime.clock);
    this.account = new StagingAccount(staging, () => owner.readAheadBytes());
    this.unackedBudget = agreement.alarm?.unacked ?? new UnackedBudget();
    this.consumerTimeoutMs = agreement.consumerTimeoutMs;
    this.properties = agreement.properties;
    this.maxChannels = agreement.maxChannels;
  }

  state(): ConnectionState {
    return { client: this.client, properties: this.properties, channels: this.byId.size };
  }

  /** Whether the channels hold as much as they may, so that the socket must wait. */
  get backlogged(): boolean {
    if (this.backlogBytes === 0) return false;
    const share = this.isTight ? TIGHT_BACKLOG_SHARE : 1;
    return this.backlogBytes >= (this.inHand > 0 ? CONSUMER_BACKLOG_BYTES : BACKLOG_BYTES) * share;
  }

  get isTight(): boolean {
    return this.account.staging.roomBytes < 0;
  }

  receiveMethod(id: number, method: number, args: WireReader): void {
    if (method === Method.channelOpen) this.open(id, args);
    // When both sides close a channel at once, the client's answer comes after the channel has gone.
    else if (method !== Method.channelCloseOk || this.byId.has(id)) {
      this.find(id).receiveMethod(method, args);
    }
  }

  receiveContent(frame: FrameReader): void {
    this.find(frame.channel).receiveContent(frame);
  }

  flushLater(batch: { flush(): void }): void {
    this.batches.push(batch);
    this.owner.scheduleTurn();
  }

  flush(): void {
    for (let batch = this.batches.pop(); batch; batch = this.batches.pop()) batch.flush();
  }

  wake(): void {
    for (const channel of Array.from(this.byId.values())) channel.wake();
    rotate(this.byId);
  }

  /** The client is gone, or the broker is going. */
  abandon(): void {
    this.abandoned = true;
    this.client.abandon();
    this.account.abandon();
    this.wake();
  }

  /** Lets each channel finish what it has received, closes it, and then deletes the exclusive queues. */
  end(onEnded: () => void): void {
    this.ending = true;
    this.flush();
    this.writer.channelsMuted = true;
    this.onEnded = onEnded;
    for (const channel of Array.from(this.byId.values())) channel.end();
    this.checkEnded();
  }

  backlogShrank(): void {
    this.owner.scheduleTurn();
  }

  pauseFor(writing: Promise<void>): void {
    this.owner.pauseFor(writing, Method.basicPublish);
  }

  channelClosed(id: number): void {
    this.byId.delete(id);
    this.client.countChannels?.(this.byId.size);
    this.latest = undefined;
    this.checkEnded();
  }

  fail(error: ProtocolError, method: number): void {
    this.owner.fail(error, method);
  }

  private checkEnded(): void {
    const { onEnded } = this;
    if (onEnded === undefined || this.byId.size > 0) return;
    this.onEnded = undefined;
    this.blocking.stop();
    this.account.close();
    this.client.close();
    onEnded();
  }

  private find(id: number): Channel {
    if (this.latest?.id !== id) this.latest = this.byId.get(id);
    if (this.latest === undefined) throw new ProtocolError('CHANNEL_ERROR', "expected 'channel.open'");
    return this.latest;
  }

  private open(id: number, args: WireReader): void {
    decode(args, 'text');
    if (this.byId.has(id)) throw new ProtocolError('CHANNEL_ERROR', "second 'channel.open' seen");
    if (this.byId.size >= this.maxChannels) {
      throw new ProtocolError(
        'NOT_ALLOWED',
        `number of channels opened (${this.byId.size}) has reached the negotiated channel_max (${this.maxChannels})`,
      );
    }
    this.client.countChannels?.(this.byId.size + 1);
    this.byId.set(id, new Channel(this, id));
    this.writer.method(id, encode(Method.channelOpenOk).u32(0));
  }
}
