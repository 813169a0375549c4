/**
 * Large bodies fill buffers much faster than the heap. V8 counts even the dead ones against the old generation, and
 * so answers with a full collection for every hundred messages, which is half of all the work. Nearly all of them die
 * young, and collecting the young generation in time costs far less.
 */
import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

const COLLECT_EVERY_BYTES = 8 * 1024 * 1024;
const LOOK_MS = 2;
/** Slower traffic than this can be left to V8. */
const PATIENCE_MS = 250;

type Collect = (options: { type: 'minor' }) => void;

function collector(): Collect {
  setFlagsFromString('--expose-gc');
  return runInNewContext('gc') as Collect;
}

export class BufferWatch {
  /** Buffers are what fills memory just now. */
  isBusy = false;
  private timer: NodeJS.Timeout | undefined;
  private collect: Collect | undefined;
  private leastBytes = 0;
  private looksLeft = 0;

  /** For a sign that V8 may be collecting because of buffers. The watch ends by itself. */
  begin(): void {
    if (this.timer !== undefined) return;
    this.leastBytes = Infinity;
    this.looksLeft = PATIENCE_MS / LOOK_MS;
    this.timer = setInterval(() => this.look(), LOOK_MS).unref();
  }

  /** Buffers that fill no faster than the heap does are collected in time anyway. */
  collected(): void {
    this.leastBytes = getHeapStatistics().external_memory;
  }

  /** Dead buffers are freed on another thread, so growth counts from the least that has been seen since. */
  private look(): void {
    const bytes = getHeapStatistics().external_memory;
    this.leastBytes = Math.min(this.leastBytes, bytes);
    if (bytes - this.leastBytes >= COLLECT_EVERY_BYTES) {
      (this.collect ??= collector())({ type: 'minor' });
      this.collected();
      this.looksLeft = PATIENCE_MS / LOOK_MS;
      this.isBusy = true;
    } else if (--this.looksLeft <= 0) {
      clearInterval(this.timer);
      this.timer = undefined;
      this.isBusy = false;
    }
  }
}
