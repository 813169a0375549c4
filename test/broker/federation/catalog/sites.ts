/** Simulated sites on thin links, for the tests of the catalog, the core and features. */
import { vi } from 'vitest';
import type { SimBroker } from '../../../../bench/sim/broker.ts';
import { FaultHistory } from '../../../../bench/sim/fault-history.ts';
import { Faults } from '../../../../bench/sim/faults.ts';
import { World, type WorldPlan } from '../../../../bench/sim/world.ts';
import { encodeProperties } from '../../../../broker/codec/amqp091/index.ts';
import { Peer } from '../../../../broker/federation/catalog/peer.ts';
import { Message, MessageFormat, NO_TTL } from '../../../../broker/model/index.ts';
import { plugins } from '../../../bench/sim/features.ts';

export const RADIO = { delayMs: 300, bytesPerSecond: 1200 };
const SATELLITE = { delayMs: 300, bytesPerSecond: 8000 };
export const PLAIN = { durable: true, exclusive: false, autoDelete: false, arguments: new Map() };

export const catalogOf = ({ run }: SimBroker) => run!.federation.catalog;
export const clientOf = ({ run }: SimBroker) => run!.core.connectAsBroker('/');

export async function sites(plan: WorldPlan = { brokers: 4, subnets: 2 }, quality = SATELLITE) {
  // Not `stage`, whose audit knows only the messages of the simulator's own clients.
  const world = new World(
    1,
    { plugins, ...plan, betweenSites: quality },
    process.env.TEST_LOG ? console.log : undefined,
  );
  const s = {
    world,
    brokers: world.brokers,
    faults: new Faults(world, new FaultHistory(world)),
    record: (broker: SimBroker, name: string) => catalogOf(broker).queues.get('/', name),
    wait: (ms: number) => world.scheduler.run(ms),
    until: (what: string, holds: () => boolean, limitMs: number) =>
      world.expect(() => (holds() ? undefined : `still waiting until ${what}`), limitMs),
  };
  await world.form();
  await s.wait(60_000);
  return {
    ...s,
    /** How long the work takes, in simulated milliseconds. */
    async timed(work: () => Promise<unknown>) {
      const startMs = s.world.nowMs;
      let endMs = 0;
      await s.world.drive(work().then(() => (endMs = s.world.nowMs)));
      return endMs - startMs;
    },
    /** All the bytes that cross between the first two sites during the work, with the packets' headers. */
    async linkBytes(work: () => Promise<unknown>) {
      const before = s.world.bytesBetween('s0', 's1');
      await work();
      return s.world.bytesBetween('s0', 's1') - before;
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

export const bindingOf = (destination: string, routingKey = '#', source = 'amq.topic') =>
  ({ source, destinationKind: 'queue', destination, routingKey, arguments: new Map() }) as const;

/** Publishes a persistent message, and resolves with its confirm. */
export async function publishBy(
  client,
  exchange: string,
  key: string,
  { body = Buffer.from(key), ...properties } = {},
) {
  const message = new Message(
    MessageFormat.amqp091,
    exchange,
    key,
    true,
    0,
    NO_TTL,
    encodeProperties(properties),
    body,
  );
  let settled;
  const confirmed = new Promise((resolve) => (settled = resolve));
  for (let result; typeof result !== 'string'; await result) result = client.publish(message, { settled });
  await confirmed;
}

/** A consumer that acknowledges each message after `onMessage`. */
export const sinkOf = (onMessage: (message: Message) => void) => ({
  credit: () => Infinity,
  deliver: (delivery) => (onMessage(delivery.message), delivery.ack()),
  cancelled() {},
});

export async function consumeBy(client, queue: string, onMessage: (message: Message) => void) {
  (await client.consume(queue, sinkOf(onMessage), { exclusive: false, priority: 0 })).wake();
}

export const bindingsAt = (broker: SimBroker) => Array.from(catalogOf(broker).bindings()).length;
