/** The tags of users that mean something. All but `loopback` are RabbitMQ's. */
export const Tag = {
  /** May manage everything. */
  administrator: 'administrator',
  /** May see everything but users and messages. */
  monitoring: 'monitoring',
  /** May publish with another user's name as `user_id`. */
  impersonator: 'impersonator',
  /** May log in only from the broker's own machine, as RabbitMQ's guest may. */
  loopback: 'loopback',
} as const;
