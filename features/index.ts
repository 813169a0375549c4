/**
 * The features that oigy is built with, one line each. To remove one, delete its line and its folder.
 * app/feature/index.ts says what a feature is. Readers of this list take `Object.values` of the module.
 */
export { bridge } from './bridge/index.ts';
export { contentTopics } from './content-topics/index.ts';
export { realtime } from './realtime/index.ts';
export { retention } from './retention/index.ts';
export { spaces } from './spaces/index.ts';
