import type { Alarm } from '../../../core/index.ts';
import { ProtocolError } from '../errors.ts';
import type { FrameEncoder } from '../frame-encoder.ts';
import { encode, Method } from '../methods.ts';

/**
 * Holds a connection's publishes back during a memory or disk alarm, and sends `connection.blocked` and `unblocked`. A
 * client that doesn't publish never hears of the alarm.
 */
export class Blocking {
  private readonly unsubscribe: (() => void) | undefined;
  private told = false;

  /** Channels are woken at an alarm's start too, so that a publisher that back-pressure holds hears of it. */
  constructor(
    private readonly alarm: Alarm | undefined,
    private readonly clientWantsNotices: boolean,
    private readonly writer: FrameEncoder,
    private readonly channels: { readonly abandoned: boolean; wake(): void },
  ) {
    this.unsubscribe = this.alarm?.changed.on(() => {
      if (this.told && this.alarm?.reason === undefined) {
        this.told = false;
        writer.method(0, encode(Method.connectionUnblocked));
      }
      channels.wake();
    });
  }

  /** Whether a publish must wait. Ask only when there is one, since this tells the client that it is blocked. */
  blocks(): boolean {
    const reason = this.alarm?.reason;
    if (reason === undefined || this.channels.abandoned) return false;
    if (this.clientWantsNotices && !this.told) {
      this.told = true;
      this.writer.method(0, encode(Method.connectionBlocked).shortText(reason));
    }
    return true;
  }

  /** For a client that has hung up with publishes unread (`abandoned`). They can't wait, so an alarm drops them. */
  checkClear(): void {
    const reason = this.alarm?.reason;
    if (reason !== undefined)
      throw new ProtocolError('RESOURCE_ERROR', `dropped blocked publishes: ${reason}`);
  }

  stop(): void {
    this.unsubscribe?.();
  }
}
