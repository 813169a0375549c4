export interface DeadlineConsumer {
  /** Lower goes first, and within one rank the earlier deadline. Undefined if it can't deliver now. */
  rank(): number | undefined;
  readonly dueMs: number;
  deliverNext(): void;
}

/**
 * The subscriptions of one connection that have a delivery waiting. They deliver from inside the call that says
 * that there is room, while other consumers wait for the end of the turn, so they have the socket first.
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
