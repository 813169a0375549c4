import type { Timer } from '../../../runtime/index.ts';
import type { BrokerId } from '../../../topology/index.ts';
import type { Needs } from '../parts.ts';

type Parts = Needs<'mesh' | 'scheduler'>;

/** How long a new home waits for a reachable broker, beyond the round trips to it. Giving up costs only duplicates. */
const PATIENCE_MS = 500;

type Report = 'copy' | 'unacked';

/**
 * Holds a new home back until the other holders have said what their copies hold, and the proxies which deliveries are
 * unacknowledged. Delivering earlier would repeat messages that are settled or still being worked on.
 */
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

  /** Ends the wait if no reachable broker has yet to report. Call it also when the reachable brokers have changed. */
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
