/**
 * After its store has lost records, a broker's catalog may lack entries that the other members have. The guard is on
 * until the broker has heard from all of them that aren't mobile. Meanwhile a missing entry isn't taken for a deleted
 * one.
 */
import { Signal } from '../../../runtime/index.ts';
import type { Mesh } from '../../../topology/index.ts';
import { LOSS_KEY, type Store } from '../../store/index.ts';
import type { TaskScheduler } from '../scheduler.ts';
import type { Gossiper } from './gossiper.ts';
import { generationIn, nameKeyOf } from './placed-names.ts';

/** How long a broker that knows no other member waits for one. It may have lost the list of members too. */
const ALONE_MS = 10 * 60_000;

export class LossGuard {
  readonly ended = new Signal();
  isOn: boolean;
  /** Whether the guard is on, and the catalog hasn't been compared with any other yet. */
  isUninformed: boolean;
  /** For each queue name's key, the highest generation of which the store had a copy at the start. */
  private readonly generations = new Map<string, number>();
  private hasWaited = false;

  constructor(
    private readonly mesh: Mesh,
    private readonly store: Store,
    private readonly scheduler: TaskScheduler,
  ) {
    this.isOn = store.meta.get(LOSS_KEY) !== undefined;
    this.isUninformed = this.isOn;
    for (const key of this.isOn ? store.copies.keys() : [])
      this.generations.set(nameKeyOf(key), Math.max(this.generationOf(nameKeyOf(key)), generationIn(key)));
  }

  watch(gossiper: Gossiper): void {
    if (!this.isOn) return;
    const check = this.scheduler.batch(() => void this.check(gossiper));
    gossiper.compared.on(() => {
      this.isUninformed = false;
      check();
    });
    this.mesh.changed.on(check);
    this.scheduler.after(ALONE_MS, () => {
      this.hasWaited = true;
      check();
    });
  }

  /** The generation that the name is known to have reached, whatever the catalog says. */
  generationOf(nameKey: string): number {
    return this.generations.get(nameKey) ?? 0;
  }

  private async check(gossiper: Gossiper): Promise<void> {
    if (!this.isOn || !this.canHearAll()) return;
    await gossiper.waves.far();
    if (!this.isOn || !this.canHearAll()) return;
    this.isOn = false;
    this.isUninformed = false;
    this.generations.clear();
    this.store.meta.delete(LOSS_KEY);
    this.ended.emit();
  }

  private canHearAll(): boolean {
    const members = this.mesh.members();
    if (this.isUninformed) return members.length === 1 && this.hasWaited;
    return members.every(({ id, mobile }) => mobile === true || this.mesh.reachable(id));
  }
}
