/** Simulated sites on thin links, for the tests of the catalog, the core and features. */
import { vi } from 'vitest';
import type { SimBroker } from '../../../../bench/sim/broker.ts';
import type { WorldPlan } from '../../../../bench/sim/world.ts';
import { Peer } from '../../../../broker/federation/catalog/peer.ts';
import { stage } from '../../../bench/sim/stage.ts';

export const RADIO = { delayMs: 300, bytesPerSecond: 1200 };
const SATELLITE = { delayMs: 300, bytesPerSecond: 8000 };
export const PLAIN = { durable: true, exclusive: false, autoDelete: false, arguments: new Map() };

export const catalogOf = ({ run }: SimBroker) => run!.federation.catalog;
export const clientOf = ({ run }: SimBroker) => run!.core.connectAsBroker('/');

export async function sites(plan: WorldPlan = { brokers: 4, subnets: 2 }, quality = SATELLITE) {
  const s = await stage({ ...plan, betweenSites: quality });
  await s.wait(60_000);
  await s.world.form();
  return {
    ...s,
    /** How long the work takes, in simulated milliseconds. */
    async timed(work: () => Promise<unknown>) {
      const startMs = s.world.nowMs;
      let endMs = 0;
      await s.world.drive(work().then(() => (endMs = s.world.nowMs)));
      return endMs - startMs;
    },
    /** The bytes of the catalog's frames that cross between sites during the work, both ways. */
    async catalogBytes(work: () => Promise<unknown>) {
      const send = vi.spyOn(Peer.prototype, 'send');
      try {
        await work();
        const { contexts, results } = send.mock;
        return results.reduce((sum, { value }, call) => sum + (contexts[call].isPaced ? value : 0), 0);
      } finally {
        send.mockRestore();
      }
    },
  };
}

/** Declares a queue whose holders are never asked to do anything, as a client would name it. */
export function addQueue(broker: SimBroker, name: string, isExclusive = false) {
  const owner = isExclusive ? { ...broker.run!.federation.self, connection: 1 } : undefined;
  const definition = {
    vhost: '/',
    name,
    durable: !isExclusive,
    autoDelete: false,
    owner,
    arguments: Buffer.alloc(0),
  };
  return catalogOf(broker).declareQueue(definition);
}

export function addBinding(broker: SimBroker, destination: string, routingKey: string) {
  const ends = { vhost: '/', source: 'amq.topic', destinationKind: 'queue', destination } as const;
  const binding = { ...ends, routingKey, arguments: Buffer.alloc(0) };
  catalogOf(broker).bind(binding);
  return binding;
}

export const bindingsAt = (broker: SimBroker) => Array.from(catalogOf(broker).bindings()).length;
