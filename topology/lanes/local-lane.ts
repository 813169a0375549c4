import { messageOf, type Runtime } from '../../runtime/index.ts';
import { CREDIT_BYTES, checkFrameSize } from './lane.ts';
import { type BrokerId, type Lane, type LaneHandler, NO_TAG } from '../mesh.ts';
import type { Acceptor } from './session.ts';

/** One end of a lane that never leaves this broker: a lane to itself, or one to an unreachable broker. */
class LocalLane implements Lane {
  readonly tag = NO_TAG;
  handler: LaneHandler | undefined;
  other: LocalLane | undefined;
  closed = false;
  private heldBytes = 0;
  private owesDrain = false;

  constructor(
    private readonly runtime: Runtime,
    readonly peer: BrokerId,
  ) {}

  send(frame: Buffer): boolean {
    checkFrameSize(frame);
    if (this.closed) return false;
    this.heldBytes += frame.length;
    this.runtime.clock.defer(() => this.deliver(frame));
    this.owesDrain ||= this.heldBytes >= CREDIT_BYTES;
    return !this.owesDrain;
  }

  close(): void {
    this.closed = true;
    this.handler = undefined;
    this.runtime.clock.defer(() => this.other?.end());
  }

  abort(): void {
    this.close();
  }

  end(): void {
    const { handler } = this;
    this.closed = true;
    this.handler = undefined;
    handler?.onClose();
  }

  /** Runs a service's code, and closes both ends if it throws. */
  guard(run: () => void): void {
    try {
      run();
    } catch (error) {
      this.runtime.log.error({ cause: messageOf(error) }, 'closing a lane of this broker to itself');
      this.other?.end();
      this.end();
    }
  }

  private deliver(frame: Buffer): void {
    this.heldBytes -= frame.length;
    this.guard(() => this.other?.handler?.onFrame(frame));
    if (!this.owesDrain || this.heldBytes > 0) return;
    this.owesDrain = false;
    this.handler?.onDrain();
  }
}

/** Without an acceptor, the lane closes in the next turn. */
export function openLocalLane(
  runtime: Runtime,
  peer: BrokerId,
  handler: LaneHandler,
  acceptor: Acceptor | undefined,
): Lane {
  const near = new LocalLane(runtime, peer);
  near.handler = handler;
  runtime.clock.defer(() => {
    if (acceptor === undefined) return near.end();
    const far = new LocalLane(runtime, peer);
    near.other = far;
    far.other = near;
    near.guard(() => {
      const accepted = acceptor(far);
      if (!far.closed) far.handler = accepted;
    });
  });
  return near;
}
