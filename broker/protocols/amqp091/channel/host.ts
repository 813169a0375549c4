import type { Runtime } from '../../../../runtime/index.ts';
import { type Client, type StagingAccount, UnackedBudget } from '../../../core/index.ts';
import type { ServeOptions } from '../../common/index.ts';
import type { ProtocolError } from '../errors.ts';
import type { FrameEncoder } from '../frame-encoder.ts';
import type { Negotiated } from '../handshake.ts';
import { Blocking } from './blocking.ts';

/** The connection, as far as its channels may steer it. */
export interface ChannelOwner {
  /** Has the connection flush its output, and see whether it can read more, at the end of this turn. */
  scheduleTurn(): void;
  /** Reads no more frames until the work is done. If the work fails, the error names `method`. */
  pauseMethod(work: Promise<void>, method: number): void;
  /** Closes the connection. */
  fail(error: ProtocolError, method: number): void;
}

/** The state that the channels of one connection share. `Channels` adds the channels themselves. */
export abstract class ChannelHost {
  readonly runtime: Runtime;
  readonly client: Client;
  readonly blocking: Blocking;
  readonly unackedBudget: UnackedBudget;
  /** The connection is closing, and its channels get no more frames. */
  ending = false;
  /** The client is gone or the broker is stopping, so what the client sent is carried out despite back-pressure. */
  abandoned = false;
  /** These three are sums over all channels. Each has its limit in ../limits.ts. */
  backlogBytes = 0;
  unfinishedBytes = 0;
  transactionBytes = 0;
  unackedCount = 0;

  constructor(
    readonly options: ServeOptions,
    readonly negotiated: Negotiated,
    readonly writer: FrameEncoder,
    readonly account: StagingAccount,
    readonly connection: ChannelOwner,
  ) {
    this.runtime = options.runtime;
    this.client = negotiated.client;
    this.blocking = new Blocking(options.alarm, negotiated.blockedNotify, writer, this);
    this.unackedBudget = options.alarm?.unacked ?? new UnackedBudget();
  }

  /** Has `batch.flush` called before this turn's output is written. */
  abstract flushLater(batch: { flush(): void }): void;
  /** Lets every channel go on with what it was waiting to publish or deliver. */
  abstract wake(): void;
  abstract channelClosed(id: number): void;
}
