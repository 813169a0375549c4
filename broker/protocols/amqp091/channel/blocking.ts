import type { Alarm } from '../../../core/index.ts';
import { ProtocolError } from '../errors.ts';
import type { FrameEncoder } from '../frame-encoder.ts';
import { encode, Method } from '../methods.ts';

/** Holds a connection's publishes back during an alarm. One that doesn't publish never hears of the alarm. */
export class Blocking {
  private readonly unsubscribe: (() => void) | undefined;
  private told = false;

  /** `wake` is called at an alarm's start too, as a publish that already waits for room is blocked by it. */
  constructor(
    private readonly alarm: Alarm | undefined,
    private readonly notifies: boolean,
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

  /** Ask only with a message to publish. True: it must wait for `wake`. */
  blocks(): boolean {
    const reason = this.alarm?.reason;
    if (reason === undefined || this.channels.abandoned) return false;
    if (this.notifies && !this.told) {
      this.told = true;
      this.writer.method(0, encode(Method.connectionBlocked).shortText(reason));
    }
    return true;
  }

  /** An abandoned connection doesn't wait. If its messages were let through, hanging up would defeat the alarm. */
  checkClear(): void {
    const reason = this.alarm?.reason;
    if (reason !== undefined)
      throw new ProtocolError('RESOURCE_ERROR', `dropped blocked publishes: ${reason}`);
  }

  stop(): void {
    this.unsubscribe?.();
  }
}
