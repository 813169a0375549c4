/** Simulated sites on thin links, for the tests of the catalog, the core and features. */
import type { SimBroker } from '../../../../bench/sim/broker.ts';
import type { WorldPlan } from '../../../../bench/sim/world.ts';
import { stage } from '../../../bench/sim/stage.ts';

export const RADIO = { delayMs: 300, bytesPerSecond: 1200 };
export const PLAIN = { durable: true, exclusive: false, autoDelete: false, arguments: new Map() };

export const catalogOf = ({ run }: SimBroker) => run!.federation.catalog;
export const clientOf = ({ run }: SimBroker) => run!.core.connectAsBroker('/');

export async function sites(plan: WorldPlan = { brokers: 4, subnets: 2 }, quality = RADIO) {
  const s = await stage(plan);
  const { network } = s.world;
  const pairs = s.brokers.flatMap((a) =>
    s.brokers.filter((b) => a.plan.subnet < b.plan.subnet).map((b) => [a, b]),
  );
  await s.wait(10_000);
  for (const [a, b] of pairs) network.setLink(a.id, b.id, quality);
  await s.wait(120_000);
  await s.world.form();
  const counted = { bytes: 0 };
  const named = new Set<object>();
  /** Counts what a broker's catalog sends on its lanes to other sites. */
  const meter = ({ run }: SimBroker) => {
    const { gossiper } = run!.federation.catalog;
    const watch = (peer) => {
      if (named.has(peer) || !run!.topology.isFar(peer.id)) return;
      named.add(peer);
      let lane;
      const wrap = (real) =>
        real && {
          close: () => real.close(),
          send: (frame) => ((counted.bytes += frame.length), real.send(frame)),
        };
      lane = wrap(peer.lane);
      Object.defineProperty(peer, 'lane', { get: () => lane, set: (real) => void (lane = wrap(real)) });
    };
    gossiper.peers.forEach(watch);
    const set = gossiper.peers.set.bind(gossiper.peers);
    gossiper.peers.set = (id, peer) => (watch(peer), set(id, peer));
  };
  for (const broker of s.brokers) {
    meter(broker);
    broker.started.on(() => meter(broker));
  }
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
      const before = counted.bytes;
      await work();
      return counted.bytes - before;
    },
  };
}
