/** The core's former API, until its last users have moved to `createCore`. */
import { claims as bridge } from '../../features/bridge/claims.ts';
import { claims as content } from '../../features/content-topics/claims.ts';
import {
  type ContentCounts,
  contentCounts,
  describeTopic,
  type TopicListing,
} from '../../features/content-topics/topics.ts';
import { hookFor, claims as realtime } from '../../features/realtime/claims.ts';
import type { Qos } from '../../features/realtime/subscriptions/index.ts';
import { claims as retention } from '../../features/retention/claims.ts';
import { callSpace, type SpaceReply, claims as spaces } from '../../features/spaces/claims.ts';
import type { BindingDefinition, Catalog, QueueDefinition } from '../federation/index.ts';
import { Client } from './client.ts';
import { type CoreOptions, createCore, type RunningCore } from './core.ts';
import type { Claims } from './feature.ts';
import { firstAdministrator } from './management/index.ts';
import { queueSettingsFor } from './policies/index.ts';

export { ARRIVAL_HEADER, COPY_ID_HEADER } from '../../features/bridge/bridged.ts';
export type { ContentCounts, SpaceReply };

type Call = [name: string, op: string, body: Readonly<Record<string, unknown>>];
declare module './client.ts' {
  interface Client {
    callSpace(...call: Call): Promise<SpaceReply>;
  }
}
declare module './management/management.ts' {
  interface Management {
    topics: { describe(binding: BindingDefinition): TopicListing | undefined; counts(): ContentCounts[] };
  }
}

export const EXCHANGE_KINDS = new Set(['direct', 'fanout', 'topic', 'headers', 'x-content']);
export const queueSettings = (queue: QueueDefinition, catalog?: Catalog) =>
  queueSettingsFor([spaces, retention, bridge])(queue, catalog);

type Options = Pick<CoreOptions, 'runtime' | 'federation' | 'limits'> & {
  qos?: Qos;
  administrator?: { name: string; password: string } | undefined;
  nameOf?: (id: string) => string;
};

export async function startCore({
  qos,
  nameOf = String,
  administrator: given,
  ...options
}: Options): Promise<RunningCore> {
  const administrator = given && (await firstAdministrator(given, options.runtime.random));
  const timed: Claims = {
    ...realtime,
    start: () => (qos ? { consume: (request) => hookFor(qos, request) } : {}),
  };
  const mesh = { member: (id: string) => ({ name: nameOf(id) }) } as never;
  const core = createCore({
    ...options,
    administrator,
    mesh,
    store: mesh,
    claims: [spaces, retention, content, bridge, timed],
  });
  const { catalog } = options.federation;
  core.management.topics = {
    describe: (binding) => describeTopic(catalog, binding),
    counts: () => contentCounts(catalog, core),
  };
  Client.prototype.callSpace = function (...call) {
    return callSpace(this, ...call);
  };
  return core;
}
