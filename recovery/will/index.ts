/** Wills: what a broker tells its watchers in advance, so that they can recover it. Both ends of that are here. */
export { chainOf, type Will } from './will.ts';
export { WillKeeper } from './will-keeper.ts';
export { WillWriter } from './will-writer.ts';
