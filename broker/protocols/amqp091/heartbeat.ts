import type { Clock, Timer } from '../../../runtime/index.ts';
import type { FrameEncoder } from './frame-encoder.ts';

/** A client is given up after two intervals of silence. There is a tick every half interval. */
const SILENT_TICKS = 4;

interface Peer {
  /** Whether the broker itself has stopped reading, so that silence says nothing about the client. */
  readonly heldBack: boolean;
  missedHeartbeats(): void;
}

/**
 * Sends heartbeats on an idle connection, and notices a client that has gone silent. It counts ticks instead of reading
 * the clock, so that a stall of the broker's own event loop isn't blamed on the client.
 */
export class Heartbeat {
  private silentTicks = 0;
  private writesSeen = 0;
  private timer: Timer;

  constructor(
    private readonly clock: Clock,
    private readonly intervalMs: number,
    private readonly writer: FrameEncoder,
    private readonly peer: Peer,
  ) {
    this.timer = this.schedule();
  }

  heard(): void {
    this.silentTicks = 0;
  }

  stop(): void {
    this.timer.cancel();
  }

  private schedule(): Timer {
    return this.clock.after(this.intervalMs / 2, () => this.tick());
  }

  private tick(): void {
    if (this.peer.heldBack) this.heard();
    if (++this.silentTicks > SILENT_TICKS) return this.peer.missedHeartbeats();
    const { output } = this.writer;
    const idle = output.writes <= this.writesSeen;
    if (idle && !output.full) this.writer.heartbeat();
    // The heartbeat's own write doesn't count as traffic.
    this.writesSeen = output.writes + (idle ? 1 : 0);
    this.timer = this.schedule();
  }
}
