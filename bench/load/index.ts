/**
 * The ledger that accounts for every message, and ordinary amqplib and rhea clients that report to it. The demo and
 * the tests use these clients. Benchmarks use the faster ones in generator/, with the same ledger.
 */
export { Bodies, MIN_BODY_BYTES, publisherIndexOf } from './bodies.ts';
export { connect091, connect10, declareDurableQueue, receive } from './connections.ts';
export { startConsumer } from './consumer.ts';
export { Ledger, ZERO_COUNTS } from './ledger.ts';
export { startPublisher } from './publisher.ts';
export { queueOn } from './queue-placement.ts';
export { startWorkload, Workload, type WorkloadReport } from './workload.ts';
