import { IdSet, type Message, type ReadonlyIdSet } from '../../model/index.ts';
import type { Copy, Stamped } from '../../store/index.ts';

export interface Taken {
  readonly source: number;
  readonly counter: number;
  readonly redelivered: boolean;
  readonly returns: number;
  readonly message: Message;
}

function isEarlier(a: Stamped, b: Stamped): boolean {
  return a.epoch < b.epoch || (a.epoch === b.epoch && a.sequence < b.sequence);
}

/**
 * The messages that are ready for a consumer, as ranges of ids, so that taking over a long queue takes no longer
 * than a short one. Each source's messages go in the order of their counters; stamps order the sources.
 */
export class Backlog {
  private readonly ready: IdSet;
  /** Those that some home may have delivered. All that a new home inherits are among them. */
  private readonly flagged: IdSet;
  private loading = false;

  constructor(
    private readonly copy: Copy,
    /** Whether a message that isn't here yet is being fetched. Its source waits for it. */
    private readonly isExpected: (source: number, counter: number) => boolean,
    private readonly loaded: () => void,
  ) {
    this.ready = copy.held.clone();
    this.flagged = copy.held.clone();
  }

  get ids(): ReadonlyIdSet {
    return this.ready;
  }

  add(source: number, counter: number): void {
    this.ready.add(source, counter);
  }

  addAll(ids: ReadonlyIdSet): void {
    this.ready.addAll(ids);
  }

  flag(ids: ReadonlyIdSet): void {
    this.flagged.addAll(ids);
  }

  withhold(ids: ReadonlyIdSet): void {
    this.ready.removeAll(ids);
  }

  settle(ids: ReadonlyIdSet): void {
    this.ready.removeAll(ids);
    this.flagged.removeAll(ids);
  }

  /** The next message. Undefined if there is none, or if it is on its way from the disk or another broker. */
  take(): Taken | undefined {
    if (this.loading) return undefined;
    const source = this.nextSource();
    if (source === undefined) return undefined;
    const counter = this.ready.sources.get(source)?.first() as number;
    const message = this.copy.peek(source, counter);
    if (message === undefined) return this.load(source, counter);
    this.ready.remove(source, counter);
    const redelivered = this.flagged.size > 0 && this.flagged.has(source, counter);
    const returns = redelivered ? this.copy.stamped(source, counter).returns : 0;
    return { source, counter, redelivered, returns, message };
  }

  private load(source: number, counter: number): undefined {
    this.loading = true;
    this.copy.load(source, counter, () => {
      this.loading = false;
      this.loaded();
    });
  }

  private nextSource(): number | undefined {
    const { sources } = this.ready;
    let best: number | undefined;
    let bestStamp: Stamped | undefined;
    for (const [source, counters] of sources) {
      let counter = counters.first();
      while (counter !== -1 && !this.copy.held.has(source, counter) && !this.isExpected(source, counter)) {
        // The disk couldn't give it back.
        this.ready.remove(source, counter);
        counter = counters.first();
      }
      if (counter === -1 || !this.copy.held.has(source, counter)) continue;
      if (sources.size === 1) return source;
      const stamp = this.copy.stamped(source, counter);
      if (bestStamp === undefined || isEarlier(stamp, bestStamp)) {
        best = source;
        bestStamp = stamp;
      }
    }
    return best;
  }
}
