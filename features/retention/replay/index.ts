/**
 * The part of retention that is loaded on first use. `RetainedQueueHome` runs at a retained queue's home, drops what is
 * no longer retained, and serves replays. `Replay` runs at the broker whose client makes a binding.
 */
export { Replay } from './replay.ts';
export { RetainedQueueHome } from './retained-queue.ts';
