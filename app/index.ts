/**
 * The program around the broker. launcher/ and main.ts are the entry of `oigy`, and library/ that of the npm package.
 * wiring/ starts a broker, http/ and cli/ operate one, and feature/ is how a feature plugs into them. Each subfolder has
 * its own index.
 */
export type { Feature, Plugin } from './feature/index.ts';
