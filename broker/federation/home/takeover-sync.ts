import type { Timer } from '../../../runtime/index.ts';
import type { BrokerId } from '../../../topology/index.ts';
import type { Needs } from '../parts.ts';

type Parts = Needs<'mesh' | 'scheduler'>;

/** The longest that a new home waits for a reachable broker, besides the round trips to it. Giving up costs duplicates. */
const PATIENCE_MS = 500;

type Report = 'copy' | 'unacked';

/** A new home's wait, before it dispatches, to hear what the other copies hold and what consumers have in hand. */
export class TakeoverSync {
  private readonly awaited = { copy: new Set<BrokerId>(), unacked: new Set<BrokerId>() };
  private readonly heardFrom = { copy: new Set<BrokerId>(), unacked: new Set<BrokerId>() };
  private waiting: (() => void)[] | undefined = [];
  private timer: Timer | undefined;

  constructor(private readonly parts: Parts) {}

  get isOver(): boolean {
    return this.waiting === undefined;
  }

  expect(report: Report, brokers: Iterable<BrokerId>): void {
    if (this.isOver) return;
    for (const broker of brokers) if (!this.heardFrom[report].has(broker)) this.awaited[report].add(broker);
  }

  heard(report: Report, broker: BrokerId): void {
    if (this.isOver) return;
    this.heardFrom[report].add(broker);
    this.awaited[report].delete(broker);
    this.check();
  }

  /** Also to be called when reachability has changed. */
  check(): void {
    if (this.isOver) return;
    const { mesh, scheduler } = this.parts;
    const pending = [...this.awaited.copy, ...this.awaited.unacked].filter((broker) =>
      mesh.reachable(broker),
    );
    if (pending.length === 0) return this.finish();
    const farthestMs = Math.max(...pending.map((broker) => mesh.distance(broker)?.ms ?? 0));
    this.timer ??= scheduler.after(PATIENCE_MS + 3 * farthestMs, () => this.finish());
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
