import type { WireReader } from '../../../codec/amqp091/index.ts';
import type { ConnectionState } from '../../../core/index.ts';
import { ProtocolError } from '../errors.ts';
import type { FrameReader } from '../frame-reader.ts';
import { BACKLOG_BYTES, CONSUMER_BACKLOG_BYTES, TIGHT_BACKLOG_SHARE } from '../limits.ts';
import { decode, encode, Method } from '../methods.ts';
import { ServerChannel } from './channel.ts';
import { ChannelHost } from './host.ts';
import { rotate } from './rotate.ts';

/** The channels of an open connection. It opens them, hands each its frames, and closes them all at the end. */
export class Channels extends ChannelHost {
  private readonly byId = new Map<number, ServerChannel>();
  /** The channel of the last frame. Frames come in runs for one channel, so this saves most look-ups. */
  private latest: ServerChannel | undefined = undefined;
  private readonly batches: { flush(): void }[] = [];
  private onEnded: (() => void) | undefined = undefined;

  state(): ConnectionState {
    return { client: this.client, properties: this.negotiated.properties, channels: this.byId.size };
  }

  /** Whether the channels' backlogs have reached their limit, so that the socket must not be read. */
  get backlogged(): boolean {
    if (this.backlogBytes === 0) return false;
    const share = this.isTight ? TIGHT_BACKLOG_SHARE : 1;
    return this.backlogBytes >= (this.unackedCount > 0 ? CONSUMER_BACKLOG_BYTES : BACKLOG_BYTES) * share;
  }

  /** Whether the waiting publishes of all connections fill the broker's staging. */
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
    this.connection.scheduleTurn();
  }

  flush(): void {
    for (let batch = this.batches.pop(); batch; batch = this.batches.pop()) batch.flush();
  }

  wake(): void {
    for (const channel of Array.from(this.byId.values())) channel.wake();
    rotate(this.byId);
  }

  /** Stops waiting for back-pressure, because the client is gone or the broker is shutting down. */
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

  channelClosed(id: number): void {
    this.byId.delete(id);
    this.client.countChannels?.(this.byId.size);
    this.latest = undefined;
    this.checkEnded();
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

  private find(id: number): ServerChannel {
    if (this.latest?.id !== id) this.latest = this.byId.get(id);
    if (this.latest === undefined) throw new ProtocolError('CHANNEL_ERROR', "expected 'channel.open'");
    return this.latest;
  }

  private open(id: number, args: WireReader): void {
    decode(args, 'text');
    if (this.byId.has(id)) throw new ProtocolError('CHANNEL_ERROR', "second 'channel.open' seen");
    const { maxChannels } = this.negotiated;
    if (this.byId.size >= maxChannels) {
      throw new ProtocolError(
        'NOT_ALLOWED',
        `number of channels opened (${this.byId.size}) has reached the negotiated channel_max (${maxChannels})`,
      );
    }
    this.client.countChannels?.(this.byId.size + 1);
    this.byId.set(id, new ServerChannel(this, id));
    this.writer.method(id, encode(Method.channelOpenOk).u32(0));
  }
}
