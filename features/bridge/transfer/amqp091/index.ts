/**
 * The other broker's end of a bridge over AMQP 0-9-1. It has a small client of its own, because amqplib turns
 * properties into plain values, which loses their types, and shows nothing of a message until all of it is in memory.
 */
export { retireRemoteQueue } from './retire.ts';
export { openSource } from './source.ts';
export { openTarget } from './target.ts';
