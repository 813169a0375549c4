import { Deque } from '../../../runtime/index.ts';
import { BEFORE_CREATION, LIMITS, type SpaceEvent } from '../model/index.ts';

const KEPT_EVENTS = 16_384;
/** With this bound, all the events that are kept fit into one answer. */
const KEPT_BYTES = LIMITS.resultBytes;

/** The latest writes and deletes at this home, numbered, for watchers. A cursor says how far a watcher has read. */
export class EventHistory {
  /** The number of the oldest event that is kept. */
  first = 0;
  private readonly kept = new Deque<{ readonly event: SpaceEvent; readonly bytes: number }>();
  private bytes = 0;

  constructor(
    /** A random name that distinguishes this home's cursors from those of earlier homes. */
    private readonly name: string,
    private readonly isFirstHome: boolean,
  ) {}

  get end(): number {
    return this.first + this.kept.length;
  }

  record(event: SpaceEvent, bytes: number): void {
    this.kept.push({ event, bytes });
    this.bytes += bytes;
    while (this.kept.length > KEPT_EVENTS || this.bytes > KEPT_BYTES) {
      this.bytes -= this.kept.shift()?.bytes ?? 0;
      this.first++;
    }
  }

  /** Returns undefined if the event has been dropped from the history. */
  at(position: number): SpaceEvent | undefined {
    return position < this.first ? undefined : this.kept.at(position - this.first)?.event;
  }

  cursor(position: number): string {
    return `${this.name}.${position}`;
  }

  /** Returns -1 for a cursor of another home, since the events between the two homes are unknown. */
  position(cursor: string | undefined): number {
    if (cursor === undefined) return this.end;
    if (cursor === BEFORE_CREATION) return this.isFirstHome ? 0 : -1;
    const [name, position = ''] = cursor.split('.');
    const isOwn = name === this.name && /^\d+$/.test(position) && Number(position) <= this.end;
    return isOwn ? Number(position) : -1;
  }
}
