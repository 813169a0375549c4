/** Connects spaces to the core's clients: their permissions, their queues and their replies. It loads on first use. */
import type { ClientParts, CoreParts } from '../../../broker/core/index.ts';
import type { ExtendedQueue, Extension } from '../../../broker/federation/index.ts';
import { loadXPath } from '../../../broker/query/index.ts';
import { SpaceHome } from '../home/index.ts';
import { SpaceGateway } from '../proxy/index.ts';
import { SpaceEndpoint } from './endpoint.ts';

export type { SpaceEndpoint, SpaceReply } from './endpoint.ts';

export interface RunningSpaces {
  readonly extend: (queue: ExtendedQueue) => Extension;
  open(client: ClientParts): SpaceEndpoint;
  stop(): void;
}

export async function startSpaces(core: CoreParts): Promise<RunningSpaces> {
  const { compileXPath } = await loadXPath();
  const gateway = new SpaceGateway(core.runtime, core.federation, compileXPath);
  return {
    extend: (queue) => new SpaceHome(queue, core.runtime, compileXPath),
    open: (client) => new SpaceEndpoint(core, gateway, client),
    stop: () => gateway.stop(),
  };
}
