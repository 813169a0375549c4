/** The part of retention that is loaded on first use: a keeper's home, and the binder's side of a replay. */
export { KeeperHome } from './retained-queue.ts';
export { replayAndBind } from './replay.ts';
