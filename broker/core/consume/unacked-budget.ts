/** An unacknowledged delivery takes 150 to 300 bytes, so this gives them a sixth to a third of the memory limit. */
const LIMIT_BYTES_PER_DELIVERY = 1024;
/** What a channel or session may hold whatever the others do. RabbitMQ's quorum queues stop here without a prefetch. */
const ASSURED_DELIVERIES = 2000;

/** Bounds the deliveries that one broker's clients have not settled. Their bodies aren't in memory, but their ids are. */
export class UnackedBudget {
  private held = 0;
  private readonly most: number;
  private readonly waiting = new Set<() => void>();

  constructor(maxMemoryBytes = Number.POSITIVE_INFINITY) {
    this.most = Math.floor(maxMemoryBytes / LIMIT_BYTES_PER_DELIVERY);
  }

  /** How many more deliveries a channel that has `own` may take. If none, `wake` is called once a quarter is free. */
  room(own: number, wake: () => void): number {
    const room = Math.max(this.most - this.held, ASSURED_DELIVERIES - own, 0);
    if (room === 0) this.waiting.add(wake);
    return room;
  }

  take(): void {
    this.held++;
  }

  giveBack(count: number): void {
    this.held -= count;
    if (this.waiting.size === 0 || this.held > this.most * 0.75) return;
    const waiting = Array.from(this.waiting);
    this.waiting.clear();
    for (const wake of waiting) wake();
  }

  /** Cancels a wait, for a channel that settles or closes and so looks again by itself. Returns whether it waited. */
  forget(wake: () => void): boolean {
    return this.waiting.size > 0 && this.waiting.delete(wake);
  }
}
