/** Takes messages to the queues that they are routed to: clients' publishes, dead letters and the broker's events. */
export { DeadLetterPublisher } from './dead-letters.ts';
export { Events } from './events.ts';
export { Publisher, type PublisherParts } from './publisher.ts';
