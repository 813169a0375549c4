import type { Runtime } from '../../../runtime/index.ts';
import type { Alarm, Client, StagingAccount } from '../../core/index.ts';
import type { Output } from './output.ts';

/** An open connection, as its sessions and links see it. */
export interface SessionHost {
  readonly runtime: Runtime;
  readonly client: Client;
  readonly account: StagingAccount;
  /** For queues that have none of their own. */
  readonly consumerTimeoutMs: number | undefined;
  readonly output: Output;
  readonly alarm: Alarm | undefined;
  readonly maxFrameBytes: number;
  /** Leaves the client's later frames unread until the work is done, so that they take effect in order. */
  hold(work: Promise<void>): void;
  /** Counts bytes of messages that are partly received. Throws past the limit. */
  countPartial(bytes: number): void;
  /** Counts bytes that are published and not yet stored. Reading stops past the limit. */
  countUnstored(bytes: number): void;
}
