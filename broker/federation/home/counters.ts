/** Counts the messages that one home has handled, for the API's rates and the metrics. */
export class Tally {
  published = 0;
  delivered = 0;
  /** These are counted in `delivered` too. */
  redelivered = 0;
  acknowledged = 0;

  add(other: Readonly<Tally>): this {
    this.published += other.published;
    this.delivered += other.delivered;
    this.redelivered += other.redelivered;
    this.acknowledged += other.acknowledged;
    return this;
  }
}
