/**
 * A space at its home. It is an extension of the space's queue, which indexes the tuples in memory, answers requests
 * and makes each change atomic. A new home rebuilds all of it from its copy of the queue.
 */
export { SpaceHome } from './space.ts';
