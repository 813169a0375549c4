import type { Runtime } from '../runtime/index.ts';
import type { BrokerId, Mesh } from '../topology/index.ts';
import type { Messenger } from './messenger.ts';
import type { Mode } from './mode.ts';
import type { WillKeeper } from './will/index.ts';
import { type DistanceVector, estimateMs } from './plan/index.ts';
import type { Claimed } from './entities.ts';

const MOST_ASKED = 8;
/** Time for an asked broker to answer, beyond the round trip. */
const SLACK_MS = 30;

export interface SurveyParts {
  readonly runtime: Runtime;
  readonly topology: Mesh;
  readonly mode: Mode;
  readonly wills: WillKeeper;
  readonly messenger: Messenger;
}

/**
 * Gathers the distances that a plan needs, while the failure is being checked. Where an entity has a choice of homes,
 * the brokers that use it are asked for their distance vectors, unless their wills, which carry those, are here.
 */
export class DistanceSurvey {
  /** After this time, planning goes on without the missing answers. */
  readonly endsAtMs: number;
  private readonly asked: readonly BrokerId[];
  private readonly answers = new Map<BrokerId, DistanceVector>();

  constructor(
    private readonly parts: SurveyParts,
    private readonly failed: BrokerId,
    entities: readonly Claimed[],
  ) {
    const { topology, wills, messenger, runtime } = parts;
    const uses = new Map<BrokerId, number>();
    for (const { holders, clientBrokers } of entities) {
      // With one holder there is no choice. With none, any broker can become the home.
      if (holders.length !== 1)
        for (const clientBroker of clientBrokers) uses.set(clientBroker, (uses.get(clientBroker) ?? 0) + 1);
    }
    this.asked = [...uses]
      .filter(([id]) => id !== topology.self.id && !topology.isFar(id) && wills.get(id) === undefined)
      .sort((a, b) => b[1] - a[1])
      .slice(0, MOST_ASKED)
      .map(([id]) => id);
    const slowestMs = Math.max(0, ...this.asked.map((id) => topology.distance(id)?.ms ?? 0));
    this.endsAtMs = runtime.clock.now() + SLACK_MS + 2 * slowestMs;
    for (const id of this.asked) messenger.send(id, { type: 'askDistances' });
  }

  get done(): boolean {
    return this.parts.runtime.clock.now() >= this.endsAtMs || this.asked.every((id) => this.answers.has(id));
  }

  take(from: BrokerId, vector: DistanceVector): void {
    if (this.asked.includes(from)) this.answers.set(from, vector);
  }

  betweenMs(a: BrokerId, b: BrokerId): number {
    const viewpoints = [this.parts.topology.self.id, this.failed];
    return estimateMs(a, b, (from, to) => this.knownMs(from, to), viewpoints);
  }

  private knownMs(from: BrokerId, to: BrokerId): number | undefined {
    const { topology, mode, wills } = this.parts;
    if (from === topology.self.id) return topology.distance(to)?.ms;
    const distance =
      this.answers.get(from)?.get(to) ?? mode.measured?.(from, to) ?? wills.get(from)?.distances.get(to);
    return distance?.ms;
  }
}
