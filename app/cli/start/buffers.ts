/**
 * Forces minor garbage collections while large message bodies pass through. V8 counts even dead buffers against the old
 * generation, and would run a full collection every hundred messages, which doubles the work. Nearly all of them die
 * young, so collecting the young generation in time costs far less.
 */
import { getHeapStatistics } from 'node:v8';

const COLLECT_EVERY_BYTES = 8 * 1024 * 1024;
const POLL_MS = 2;
/** The watch ends if buffers grow by less than `COLLECT_EVERY_BYTES` in this time. V8 copes with that rate. */
const GIVE_UP_MS = 250;

export class BufferWatch {
  /** Whether buffers are growing fast enough to need forced collections. */
  isBusy = false;
  private timer: NodeJS.Timeout | undefined;
  private leastBytes = 0;
  private pollsLeft = 0;

  constructor(private readonly collectYoung: () => void) {}

  /** Starts polling. It is called after each full collection, which buffers may have caused, and stops by itself. */
  begin(): void {
    if (this.timer !== undefined) return;
    this.leastBytes = Infinity;
    this.pollsLeft = GIVE_UP_MS / POLL_MS;
    this.timer = setInterval(() => this.poll(), POLL_MS).unref();
  }

  /** Called after any collection. Growth counts from here, so nothing is forced while V8 collects often enough. */
  collected(): void {
    this.leastBytes = getHeapStatistics().external_memory;
  }

  /** Dead buffers are freed later, on another thread, so growth counts from the lowest reading since a collection. */
  private poll(): void {
    const bytes = getHeapStatistics().external_memory;
    this.leastBytes = Math.min(this.leastBytes, bytes);
    if (bytes - this.leastBytes >= COLLECT_EVERY_BYTES) {
      this.collectYoung();
      this.collected();
      this.pollsLeft = GIVE_UP_MS / POLL_MS;
      this.isBusy = true;
    } else if (--this.pollsLeft <= 0) {
      clearInterval(this.timer);
      this.timer = undefined;
      this.isBusy = false;
    }
  }
}
