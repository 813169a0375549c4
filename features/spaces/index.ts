/**
 * Tuple spaces. A space is a queue with an extension at its home (`home/`), which indexes the tuples and makes
 * changes atomic. Clients reach it through their own broker (`door/`). The core loads all this on first use.
 */
import type { Runtime } from '../../runtime/index.ts';
import { loadXPath } from '../../broker/query/index.ts';
import type { ExtendedQueue, Extension, Federation } from '../../broker/federation/index.ts';
import { Spaces } from './proxy/spaces.ts';
import { Space } from './home/space.ts';

export type { Access } from './proxy/access.ts';
export { Envelope } from './proxy/envelope.ts';
export { type Problem, SpaceError } from './limits.ts';
export type { Result } from './protocol.ts';

export interface RunningSpaces {
  readonly door: Spaces;
  readonly extend: (queue: ExtendedQueue) => Extension;
}

export async function startSpaces(runtime: Runtime, federation: Federation): Promise<RunningSpaces> {
  const { compileXPath } = await loadXPath();
  return {
    door: new Spaces(runtime, federation, compileXPath),
    extend: (queue) => new Space(queue, runtime, compileXPath),
  };
}
