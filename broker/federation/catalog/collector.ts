import type { Mesh } from '../../../topology/index.ts';
import type { Turns } from '../turns.ts';
import type { Collections } from './collection.ts';
import type { Entries } from './entries.ts';
import type { Entry } from './entry.ts';
import type { Gossiper } from './gossiper.ts';

/** Between rounds, and between a round's wave and its collection, so that frames sent before the wave have landed. */
const PAUSE_MS = 30_000;
const MOST_PER_ROUND = 200_000;
const PER_FRAME = 500;

/** Removes tombstones once every member has them on disk. The member with the lowest id does it for all. */
export class Collector {
  private busy = false;

  constructor(
    private readonly mesh: Mesh,
    private readonly entries: Entries,
    private readonly collections: Collections,
    private readonly gossiper: Gossiper,
    private readonly turns: Turns,
  ) {}

  start(): void {
    this.entries.changed.on(() => this.plan());
    this.mesh.changed.on(() => this.plan());
  }

  private plan(): void {
    if (this.busy || this.entries.tombstones.size === 0 || this.mesh.members()[0]?.id !== this.mesh.self.id)
      return;
    this.busy = true;
    void this.round().then(() => {
      this.busy = false;
      this.plan();
    });
  }

  private async round(): Promise<void> {
    await this.pause();
    if (!this.mesh.members().every((member) => this.mesh.reachable(member.id))) return;
    const doomed = Array.from(this.entries.tombstones)
      .slice(0, MOST_PER_ROUND)
      .map((key) => this.entries.get(key) as Entry);
    const veterans = this.collections.veterans();
    const round = this.collections.nextRound;
    if (!(await this.reachesAll(round))) return;
    await this.pause();
    // Were the floor raised on one side of a split, its declares would overrule the other side's and not merge.
    if (!(await this.reachesAll(round))) return;
    const floor = doomed.reduce((highest, entry) => Math.max(highest, entry.generation), 0);
    this.collections.record(round, floor, veterans);
    for (let at = 0; at < doomed.length; at += PER_FRAME)
      this.gossiper.collect(doomed.slice(at, at + PER_FRAME));
  }

  private async reachesAll(round: number): Promise<boolean> {
    const reached = new Set(await this.gossiper.waves.start(round));
    return this.mesh.members().every((member) => reached.has(member.id));
  }

  private pause(): Promise<void> {
    return new Promise((resolve) => this.turns.after(PAUSE_MS, resolve));
  }
}
