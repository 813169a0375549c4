import type { Clock, Timer } from '../runtime/index.ts';
import type { BrokerId, Topology } from '../topology/index.ts';
import { succession } from './election.ts';
import { type DistanceTable, type Pair, sweep } from './table.ts';

/** One pair is pinged at a time, so the traffic is the same in a subnet of any size, and a sweep takes longer. */
const PAIR_INTERVAL_MS = 1000;

/** Fills the distance table: while this broker is the landmark, it has its subnet's brokers ping each other. */
export class Pinger {
  private pairs: Iterator<Pair, undefined> = [].values();
  private timer: Timer;
  private readonly unsubscribe: () => void;

  constructor(
    private readonly clock: Clock,
    private readonly topology: Topology,
    private readonly table: DistanceTable,
  ) {
    this.timer = clock.after(PAIR_INTERVAL_MS, () => this.tick());
    this.unsubscribe = topology.lost.on((id) => table.forget(id));
  }

  stop(): void {
    this.unsubscribe();
    this.timer.cancel();
  }

  private tick(): void {
    this.timer = this.clock.after(PAIR_INTERVAL_MS, () => this.tick());
    const subnet = succession(this.topology);
    if (subnet[0] !== this.topology.self.id) return;
    let pair = this.pairs.next().value;
    if (pair === undefined) {
      this.pairs = sweep(subnet);
      pair = this.pairs.next().value;
    }
    if (!pair?.every((id) => subnet.includes(id))) return;
    void this.ping(pair[0], pair[1]);
    void this.ping(pair[1], pair[0]);
  }

  private async ping(from: BrokerId, to: BrokerId): Promise<void> {
    this.table.set(from, to, await this.topology.probe(to, from));
  }
}
