import type { Clock } from './clock.ts';

/** Longer than a client that means business takes to say who it is. */
const GRACE_MS = 1000;

/** Connections that are doing nothing of use. A port that is full gives the place of the oldest to a newcomer. */
export class PendingConnections<Guest> {
  private readonly sinceMs = new Map<Guest, number>();

  constructor(private readonly clock: Clock) {}

  get size(): number {
    return this.sinceMs.size;
  }

  enter(guest: Guest): void {
    this.leave(guest);
    this.sinceMs.set(guest, this.clock.now());
  }

  leave(guest: Guest): void {
    this.sinceMs.delete(guest);
  }

  /** Takes out the one that has been here longest, of those that are wanted and have had their time. */
  takeOldest(isWanted: (guest: Guest) => boolean = () => true): Guest | undefined {
    const latestMs = this.clock.now() - GRACE_MS;
    for (const [guest, sinceMs] of this.sinceMs) {
      if (sinceMs > latestMs) break;
      if (!isWanted(guest)) continue;
      this.leave(guest);
      return guest;
    }
    return undefined;
  }
}
