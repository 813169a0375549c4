import type { Mesh } from '../../../topology/index.ts';
import type { TaskScheduler } from '../scheduler.ts';
import type { Collections } from './collection.ts';
import type { Entries } from './entries.ts';
import type { Entry } from './entry.ts';
import type { Gossiper } from './gossiper.ts';
import { collectsByRounds } from './rounds.ts';

/** The pause before a round and between its two waves, in which frames sent earlier can arrive. */
const PAUSE_MS = 30_000;
/** How long a wave waits for a moment at which it can reach every member. */
const PATIENCE_MS = 60_000;
const LOOK_MS = 500;
const MOST_PER_ROUND = 200_000;
const PER_FRAME = 500;

/**
 * Garbage-collects tombstones once every member has them on disk. The member with the lowest id does it for all. Where
 * members are far or mobile, `Rounds` does it instead.
 */
export class Collector {
  private busy = false;

  constructor(
    private readonly mesh: Mesh,
    private readonly entries: Entries,
    private readonly collections: Collections,
    private readonly gossiper: Gossiper,
    private readonly scheduler: TaskScheduler,
  ) {}

  start(): void {
    this.entries.changed.on(() => this.plan());
    this.mesh.changed.on(() => this.plan());
  }

  plan(): void {
    if (this.busy || this.entries.tombstones.size === 0 || !this.isInCharge()) return;
    this.busy = true;
    void this.round().then(() => {
      this.busy = false;
      this.plan();
    });
  }

  private isInCharge(): boolean {
    const { mesh } = this;
    return this.collections.mayCollect && mesh.members()[0]?.id === mesh.self.id && !collectsByRounds(mesh);
  }

  private async round(): Promise<void> {
    await this.sleep(PAUSE_MS);
    if (!(await this.awaitAll(this.scheduler.now() + PATIENCE_MS))) return;
    const collected = Array.from(this.entries.tombstones)
      .slice(0, MOST_PER_ROUND)
      .map((key) => this.entries.get(key) as Entry);
    const knownMembers = this.collections.knownMembers();
    const round = this.collections.nextRound;
    if (!(await this.reachesAll(round))) return;
    await this.sleep(PAUSE_MS);
    // Check again that nobody is cut off. If the floor rose on one side of a split, its declares would overrule the
    // other side's instead of merging with them.
    if (!(await this.reachesAll(round))) return;
    const floor = collected.reduce((highest, entry) => Math.max(highest, entry.generation), 0);
    this.collections.record(round, floor, knownMembers);
    for (let at = 0; at < collected.length; at += PER_FRAME)
      this.gossiper.collect(collected.slice(at, at + PER_FRAME));
  }

  /** Repeats the wave until one reaches every member. Where brokers come and go, that is quicker than a new round. */
  private async reachesAll(round: number): Promise<boolean> {
    const endMs = this.scheduler.now() + PATIENCE_MS;
    while (await this.awaitAll(endMs)) {
      const reached = new Set(await this.gossiper.waves.start(round));
      if (this.mesh.members().every(({ id }) => reached.has(id))) return true;
    }
    return false;
  }

  /**
   * Waits until all members are reachable twice in a row, so that one that has just returned has compared its catalog.
   */
  private async awaitAll(endMs: number): Promise<boolean> {
    const { mesh, scheduler } = this;
    const areThere = (): boolean => mesh.members().every(({ id }) => mesh.reachable(id));
    while (scheduler.now() < endMs && this.isInCharge()) {
      const wereThere = areThere();
      await this.sleep(LOOK_MS);
      if (wereThere && areThere()) return true;
    }
    return false;
  }

  private sleep(delayMs: number): Promise<void> {
    return new Promise((resolve) => this.scheduler.after(delayMs, resolve));
  }
}
