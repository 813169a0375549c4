import type { Clock } from './clock.ts';

/** Longer than a client that means business takes to say who it is. */
const GRACE_MS = 1000;

/** Connections that are doing nothing of use. A port that is full gives the place of the oldest to a newcomer. */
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

  /** Takes out the one that has been here longest, of those that are wanted and have had their time. */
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
