/**
 * What tuple spaces claim in the core. A space is a queue with the argument `x-space` and an extension at its home.
 * AMQP clients send their requests to `amq.spaces`, with the space's name as the routing key.
 */
import type { Table } from '../../broker/codec/amqp091/index.ts';
import { type Claims, type Client, checkFlag, type Hooks } from '../../broker/core/index.ts';
import type { RunningSpaces, SpaceEndpoint, SpaceReply } from './core/index.ts';

export type { SpaceReply };
type Call = Parameters<SpaceEndpoint['call']>;

const SPACE = 'x-space';
const ADDRESS = 'amq.spaces';

/** A space is bounded by default, since its home has all its tuples in memory. */
const DEFAULTS: Table = new Map([
  ['x-max-length', { type: 'I', value: 250_000 }],
  ['x-max-length-bytes', { type: 'I', value: 32 * 1024 * 1024 }],
  ['x-overflow', { type: 'S', value: Buffer.from('reject-publish') }],
  ['x-partition-policy', { type: 'S', value: Buffer.from('pause') }],
]);

export const claims: Claims = {
  queueKind: {
    matches: (_name, table) => table.get(SPACE)?.value === true,
    defaults: DEFAULTS,
    settings: { extended: true },
  },
  queueArguments: { names: [SPACE], check: (table, queue) => checkFlag(queue, table, SPACE) },
  start(core): Hooks {
    let spaces: RunningSpaces | undefined;
    const load = async (): Promise<RunningSpaces> => {
      const started = spaces ?? (await (await import('./core/index.ts')).startSpaces(core));
      return (spaces ??= started);
    };
    return {
      extension: async () => (await load()).extend,
      address: {
        name: ADDRESS,
        noun: 'a request to a space',
        open: (client) => spaces?.open(client) ?? load().then(() => {}),
      },
      stop: () => spaces?.stop(),
    };
  },
};

/** Performs one operation on a space, as the HTTP API does. A wait ends when the client is closed. */
export async function callSpace(client: Client, ...call: Call): Promise<SpaceReply> {
  return ((await client.endpoint(ADDRESS)) as SpaceEndpoint).call(...call);
}
