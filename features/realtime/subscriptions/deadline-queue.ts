export interface DeadlineConsumer {
  /** The priority: a lower rank goes first, and then the earlier deadline. Undefined if it can't deliver now. */
  rank(): number | undefined;
  readonly dueMs: number;
  deliverNext(): void;
}

/**
 * Orders the waiting deliveries of one connection's real-time consumers, earliest deadline first. They deliver as soon
 * as the socket has room, while ordinary consumers wait for the end of the turn, and so they go ahead of those.
 */
export class DeadlineQueue {
  readonly waiting = new Set<DeadlineConsumer>();
  private isServing = false;

  serve(): void {
    if (this.isServing) return;
    this.isServing = true;
    try {
      for (let next = this.next(); next !== undefined; next = this.next()) next.deliverNext();
    } finally {
      this.isServing = false;
    }
  }

  private next(): DeadlineConsumer | undefined {
    let best: DeadlineConsumer | undefined;
    let bestRank = Infinity;
    for (const each of this.waiting) {
      const rank = each.rank();
      if (rank === undefined || rank > bestRank || (rank === bestRank && each.dueMs >= (best?.dueMs ?? 0)))
        continue;
      best = each;
      bestRank = rank;
    }
    return best;
  }
}
