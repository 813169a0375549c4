/** Counts the messages that one home has handled, for the API's rates and the metrics. */
export class MessageCounts {
  published = 0;
  delivered = 0;
  /** These are counted in `delivered` too. */
  redelivered = 0;
  acknowledged = 0;

  add(other: Readonly<MessageCounts>): this {
    this.published += other.published;
    this.delivered += other.delivered;
    this.redelivered += other.redelivered;
    this.acknowledged += other.acknowledged;
    return this;
  }
}
