/** The delivery orders of a backlog: strict priorities for classic queues, and weighted ones for quorum queues. */
import type { ReadonlyIdSet } from '../../model/index.ts';
import type { Copy, Stamped } from '../../store/index.ts';
import { type Index, PriorityIndex } from './indexes.ts';

export interface Id {
  readonly source: number;
  readonly counter: number;
}

/** What an order needs of its backlog. */
interface Ready {
  readonly ids: ReadonlyIdSet;
  index<Kind extends Index>(index: Kind): Kind;
  firstOf(ids: ReadonlyIdSet): Id | undefined;
  wasRequeued(id: Id): boolean;
}

export interface Order {
  head(): Id | undefined;
  /** Called when a ready message is delivered or dead-lettered. */
  left?(id: Id): void;
  purged?(): void;
}

export function isEarlier(a: Stamped, b: Stamped): boolean {
  return a.epoch < b.epoch || (a.epoch === b.epoch && a.sequence < b.sequence);
}

/** Delivers a message only when none of a higher priority is ready. */
export class StrictOrder implements Order {
  private readonly highestFirst: readonly ReadonlyIdSet[];

  constructor(
    private readonly ready: Ready,
    copy: Copy,
    maxPriority: number,
  ) {
    const levelOf = (id: Id): number => Math.max(0, maxPriority - copy.priority(id.source, id.counter));
    this.highestFirst =
      maxPriority === 0 ? [ready.ids] : ready.index(new PriorityIndex(maxPriority + 1, copy, levelOf)).sets;
  }

  head(): Id | undefined {
    for (const level of this.highestFirst) {
      const id = level.size === 0 ? undefined : this.ready.firstOf(level);
      if (id !== undefined) return id;
    }
    return undefined;
  }
}

const Level = { requeued: 0, high: 1, normal: 2 } as const;
/** In each round of this many deliveries, the last is the oldest message of either priority. */
const ROUND = 3;

/** As in RabbitMQ's quorum queues: requeued messages first, then in rounds of two high messages and the oldest. */
export class WeightedOrder implements Order {
  private levels: PriorityIndex | undefined;
  private placeInRound = 0;

  constructor(
    private readonly ready: Ready,
    private readonly copy: Copy,
    private readonly highFrom: number,
  ) {}

  head(): Id | undefined {
    const { ready, copy } = this;
    // Build the index only once the queue has a high message, so that other queues don't pay for it.
    if (copy.topPriority < this.highFrom) return ready.firstOf(ready.ids);
    this.levels ??= ready.index(new PriorityIndex(Object.keys(Level).length, copy, (id) => this.levelOf(id)));
    const [requeued, high, normal] = this.levels.sets.map((level) => ready.firstOf(level));
    if (requeued !== undefined) return requeued;
    if (high === undefined || normal === undefined || this.placeInRound < ROUND - 1) return high ?? normal;
    const stampOf = ({ source, counter }: Id): Stamped => copy.stamped(source, counter);
    return isEarlier(stampOf(high), stampOf(normal)) ? high : normal;
  }

  left(id: Id): void {
    if (!this.ready.wasRequeued(id)) this.placeInRound = (this.placeInRound + 1) % ROUND;
  }

  purged(): void {
    this.placeInRound = 0;
  }

  private levelOf(id: Id): number {
    if (this.ready.wasRequeued(id)) return Level.requeued;
    return this.copy.priority(id.source, id.counter) >= this.highFrom ? Level.high : Level.normal;
  }
}
