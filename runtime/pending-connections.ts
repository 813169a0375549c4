import type { Clock } from './clock.ts';

/** A connection is never evicted before this age, which is enough for a real client to authenticate. */
const GRACE_MS = 1000;

/** Tracks a port's idle or unauthenticated connections, so that a full port can evict the oldest for a new one. */
export class PendingConnections<Connection> {
  private readonly sinceMs = new Map<Connection, number>();

  constructor(private readonly clock: Clock) {}

  get size(): number {
    return this.sinceMs.size;
  }

  enter(connection: Connection): void {
    this.leave(connection);
    this.sinceMs.set(connection, this.clock.now());
  }

  leave(connection: Connection): void {
    this.sinceMs.delete(connection);
  }

  /** Removes and returns the oldest connection that is past the grace time and that `isWanted` accepts. */
  takeOldest(isWanted: (connection: Connection) => boolean = () => true): Connection | undefined {
    const latestMs = this.clock.now() - GRACE_MS;
    for (const [connection, sinceMs] of this.sinceMs) {
      if (sinceMs > latestMs) break;
      if (!isWanted(connection)) continue;
      this.leave(connection);
      return connection;
    }
    return undefined;
  }
}
