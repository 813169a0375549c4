/** How many messages have come and gone at one home. */
export class Tally {
  published = 0;
  delivered = 0;
  /** Among the delivered. */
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
