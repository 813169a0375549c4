/** The core's side of consuming: what clients get to see of a delivery, direct reply-to, and limits on unacked messages. */
export { AckDeadlines, type Awaited } from './ack-deadlines.ts';
export { ClientConsumer } from './consumer.ts';
export { forClient } from './for-client.ts';
export { Replies } from './replies.ts';
export { UnackedBudget } from './unacked-budget.ts';
