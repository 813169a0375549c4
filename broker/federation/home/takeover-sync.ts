import type { Timer } from '../../../runtime/index.ts';
import type { BrokerId } from '../../../topology/index.ts';
import type { Context } from '../parts.ts';

/** The longest that a new home waits for a reachable broker, besides the round trips to it. Giving up costs duplicates. */
const PATIENCE_MS = 500;

type Word = 'copy' | 'hand';

/** A new home's wait, before it dispatches, to hear what the other copies hold and what consumers have in hand. */
export class TakeoverSync {
  private readonly awaited = { copy: new Set<BrokerId>(), hand: new Set<BrokerId>() };
  private readonly heardFrom = { copy: new Set<BrokerId>(), hand: new Set<BrokerId>() };
  private waiting: (() => void)[] | undefined = [];
  private timer: Timer | undefined;

  constructor(private readonly context: Context) {}

  get isOver(): boolean {
    return this.waiting === undefined;
  }

  expect(word: Word, brokers: Iterable<BrokerId>): void {
    if (this.isOver) return;
    for (const broker of brokers) if (!this.heardFrom[word].has(broker)) this.awaited[word].add(broker);
  }

  heard(word: Word, broker: BrokerId): void {
    if (this.isOver) return;
    this.heardFrom[word].add(broker);
    this.awaited[word].delete(broker);
    this.check();
  }

  /** Also to be called when reachability has changed. */
  check(): void {
    if (this.isOver) return;
    const { mesh, turns } = this.context;
    const pending = [...this.awaited.copy, ...this.awaited.hand].filter((broker) => mesh.reachable(broker));
    if (pending.length === 0) return this.finish();
    const farthestMs = Math.max(...pending.map((broker) => mesh.distance(broker)?.ms ?? 0));
    this.timer ??= turns.after(PATIENCE_MS + 3 * farthestMs, () => this.finish());
  }

  afterwards(task: () => void): void {
    if (this.waiting === undefined) task();
    else this.waiting.push(task);
  }

  stop(): void {
    this.timer?.cancel();
    this.waiting?.splice(0);
  }

  private finish(): void {
    const tasks = this.waiting ?? [];
    this.waiting = undefined;
    this.timer?.cancel();
    for (const task of tasks) task();
  }
}
