import type { Runtime } from '../../../runtime/index.ts';
import type { Client, StagingAccount, UnackedBudget } from '../../core/index.ts';
import type { Blocking } from './blocking.ts';
import type { ProtocolError } from './errors.ts';
import type { FrameWriter } from './frame-writer.ts';

/** What the channels of one connection share. */
export interface Session {
  readonly runtime: Runtime;
  readonly client: Client;
  readonly writer: FrameWriter;
  readonly blocking: Blocking;
  readonly account: StagingAccount;
  readonly unackedBudget: UnackedBudget;
  /** For queues that have none of their own. */
  readonly consumerTimeoutMs: number | undefined;
  /** Whether the client said that it understands a `basic.cancel` from the broker. */
  readonly cancelNotify: boolean;
  /** The connection is closing, and its channels get no more frames. */
  readonly ending: boolean;
  /** Nobody is left to slow down or to answer: what the client sent is carried out without waiting for room. */
  readonly abandoned: boolean;

  /** Sums over the channels, each with a bound in limits.ts. */
  backlogBytes: number;
  unfinishedBytes: number;
  transactionBytes: number;
  /** How many deliveries wait for the client's ack. */
  inHand: number;

  /** Has `flush` called before this turn's output is written. */
  flushLater(batch: { flush(): void }): void;
  /** The backlog has shrunk, so there may be room to read more. */
  backlogShrank(): void;
  /** Reads no more frames until a part of a body is in the spool. */
  pauseFor(writing: Promise<void>): void;
  channelClosed(id: number): void;
  /** Closes the connection. */
  fail(error: ProtocolError, method: number): void;
}
