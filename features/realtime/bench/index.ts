/** What real-time subscriptions add to `oigy bench` and to the simulator. */
import type { Benchmarks, BrokerProcess } from '../../../bench/index.ts';
import { SimContracts } from './contracts.ts';
import { SCENARIOS } from './scenarios.ts';

type Hop = { from: string; to: string; bytes_per_second: number };

/** The sum of the reservations on the link that has the most. */
async function reservedBytesPerSecond(broker: BrokerProcess): Promise<number> {
  const hops = (await broker.get<{ path: Hop[] }[]>('/api/subscriptions')).flatMap(({ path }) => path);
  const reservedOn = ({ from, to }: Hop): number =>
    hops.reduce((sum, hop) => sum + (hop.from === from && hop.to === to ? hop.bytes_per_second : 0), 0);
  return Math.max(0, ...hops.map(reservedOn));
}

export const benchmarks: Benchmarks = {
  scenarios: SCENARIOS,
  deadlineOf: (given) => [given['x-qos-deadline'], given['x-qos-period']].map(Number).find((ms) => ms > 0),
  reservedBytesPerSecond,
  simulation: { flag: 'contracts', attach: (world) => new SimContracts(world) },
};
