import { Audit } from '../../../bench/sim/audit.ts';
import { publish, SimConsumer } from '../../../bench/sim/client.ts';
import { whyCatalogsDiffer, whyNotMerged } from '../../../bench/sim/convergence.ts';
import { Faults } from '../../../bench/sim/faults.ts';
import { declare, QUEUES, type QueueKind, VHOST } from '../../../bench/sim/queues.ts';
import { settleDown } from '../../../bench/sim/simulate.ts';
import { FaultHistory } from '../../../bench/sim/fault-history.ts';
import { World, type WorldPlan } from '../../../bench/sim/world.ts';
import type { SimBroker } from '../../../bench/sim/broker.ts';
import { plugins } from './features.ts';

export { QUEUES };
export const EXCLUSIVE: QueueKind = { ...QUEUES.fleeting, name: 'exclusive', exclusive: true };

/** A formed federation in the simulator, under the same audit as the random runs, for tests that script the faults. */
export async function stage(plan: WorldPlan, seed = 1) {
  const world = new World(seed, { plugins, ...plan }, process.env.TEST_LOG ? console.log : undefined);
  const history = new FaultHistory(world);
  const audit = new Audit(world, history);
  const faults = new Faults(world, history);
  await world.form();
  await world.scheduler.run(500);

  const record = (broker: SimBroker, name: string) => broker.run!.federation.catalog.queues.get(VHOST, name);
  const named = (id: string) => world.brokers.find((broker) => broker.id === id)!;
  const until = (what: string, holds: () => boolean, limitMs = 20_000) =>
    world.expect(() => (holds() ? undefined : `still waiting until ${what}`), limitMs);
  const send = (broker: SimBroker, queue: QueueKind, count: number, persistent = true, bytes?: number) =>
    Array.from({ length: count }, () => publish(audit, broker.run!, queue, persistent, bytes));
  return {
    world,
    audit,
    faults,
    brokers: world.brokers,
    record,
    until,
    send,
    wait: (ms: number) => world.scheduler.run(ms),
    finish: <T>(promise: Promise<T>) => world.scheduler.finish(promise),
    proxy: (broker: SimBroker, name: string) => broker.run!.federation.queue(record(broker, name)!),
    holders: (broker: SimBroker, name: string) => record(broker, name)!.placement.holders.map(named),
    async declare(broker: SimBroker, queue: QueueKind) {
      declare(broker.run!, queue);
      await world.scheduler.finish(broker.run!.federation.catalog.flush());
    },
    async confirmed(broker: SimBroker, queue: QueueKind, count: number, persistent = true, bytes?: number) {
      const sent = send(broker, queue, count, persistent, bytes);
      await until('all are confirmed', () => sent.every((tracked) => tracked.confirmed));
      return sent;
    },
    consume: (broker: SimBroker, name: string, prefetch = 50) =>
      new SimConsumer(world, audit, broker.run!, record(broker, name)!, {
        prefetch,
        longestAckMs: 0,
        requeueChance: 0,
      }),
    merged: (limitMs = 20_000) =>
      world.expect(() => whyCatalogsDiffer(world) ?? whyNotMerged(world), limitMs),
    /** Everything merges, and every message that is owed is delivered. */
    settle: () => settleDown(world, faults, audit),
  };
}
