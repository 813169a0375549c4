import type { Runtime } from '../../../runtime/index.ts';
import type { Alarm, Client, StagingAccount } from '../../core/index.ts';
import type { Output } from './output.ts';

/** An open connection, as its sessions and links see it. */
export interface SessionHost {
  readonly runtime: Runtime;
  readonly client: Client;
  readonly account: StagingAccount;
  /** The consumer timeout of queues that set none of their own. */
  readonly consumerTimeoutMs: number | undefined;
  readonly output: Output;
  readonly alarm: Alarm | undefined;
  readonly maxFrameBytes: number;
  /** Leaves the client's later frames unread until the work is done, so that they take effect in order. */
  hold(work: Promise<void>): void;
  /** Adds to the bytes of partly received messages. Throws if they pass their limit. */
  countPartial(bytes: number): void;
  /** Adds to the bytes that are published but not yet stored. Reading stops while they are over their limit. */
  countUnstored(bytes: number): void;
}
