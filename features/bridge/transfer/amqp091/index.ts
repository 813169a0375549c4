/**
 * The remote source and target over AMQP 0-9-1. They have a small client of their own, because amqplib turns properties
 * into plain values, which loses their types, and buffers a whole message of any size in memory.
 */
export { retireRemoteQueue } from './retire.ts';
export { openSource } from './source.ts';
export { openTarget } from './target.ts';
