import type { BrokerId } from '../topology/index.ts';
import type { Context } from './context.ts';
import { type DistanceVector, estimateMs } from './plan/distances.ts';
import type { Entity } from './entities.ts';

const MOST_ASKED = 8;

/**
 * The distances that a plan needs. Where an entity has a choice of homes, the brokers that use it are asked
 * for their distance vectors, unless those are at hand. This runs alongside the check.
 */
export class Survey {
  /** Answers that take longer are done without. */
  readonly endsAtMs: number;
  private readonly asked: readonly BrokerId[];
  private readonly answers = new Map<BrokerId, DistanceVector>();

  constructor(
    private readonly context: Context,
    private readonly failed: BrokerId,
    entities: readonly Entity[],
  ) {
    const { topology, wills, courier, runtime } = context;
    const uses = new Map<BrokerId, number>();
    for (const { holders, users } of entities) {
      if (holders.length !== 1) for (const user of users) uses.set(user, (uses.get(user) ?? 0) + 1);
    }
    this.asked = [...uses]
      .filter(([id]) => id !== topology.self.id && wills.get(id) === undefined)
      .sort((a, b) => b[1] - a[1])
      .slice(0, MOST_ASKED)
      .map(([id]) => id);
    const slowestMs = Math.max(0, ...this.asked.map((id) => topology.distance(id)?.ms ?? 0));
    this.endsAtMs = runtime.clock.now() + 30 + 2 * slowestMs;
    for (const id of this.asked) courier.send(id, { type: 'askDistances' });
  }

  get done(): boolean {
    return (
      this.context.runtime.clock.now() >= this.endsAtMs || this.asked.every((id) => this.answers.has(id))
    );
  }

  take(from: BrokerId, vector: DistanceVector): void {
    if (this.asked.includes(from)) this.answers.set(from, vector);
  }

  betweenMs(a: BrokerId, b: BrokerId): number {
    return estimateMs(a, b, (from, to) => this.knownMs(from, to), [
      this.context.topology.self.id,
      this.failed,
    ]);
  }

  private knownMs(from: BrokerId, to: BrokerId): number | undefined {
    const { topology, mode, wills } = this.context;
    if (from === topology.self.id) return topology.distance(to)?.ms;
    const distance =
      this.answers.get(from)?.get(to) ?? mode.measured?.(from, to) ?? wills.get(from)?.distances.get(to);
    return distance?.ms;
  }
}
