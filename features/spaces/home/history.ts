import { Deque } from '../../../runtime/index.ts';
import { BEFORE_CREATION, LIMITS, type SpaceEvent } from '../model/index.ts';

const KEPT_EVENTS = 16_384;
/** So all that is kept fits into one answer. */
const KEPT_BYTES = LIMITS.resultBytes;

/** The latest writes and deletes at this home, numbered. A client's cursor says how far it has read. */
export class EventHistory {
  /** The number of the oldest event that is kept. */
  first = 0;
  private readonly kept = new Deque<{ readonly event: SpaceEvent; readonly bytes: number }>();
  private bytes = 0;

  constructor(
    /** Tells this home's cursors from those of others. */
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

  /** Undefined if it isn't kept any more. */
  at(position: number): SpaceEvent | undefined {
    return position < this.first ? undefined : this.kept.at(position - this.first)?.event;
  }

  cursor(position: number): string {
    return `${this.name}.${position}`;
  }

  /** Below 0 for a cursor of another home: what happened between the two is unknown. */
  position(cursor: string | undefined): number {
    if (cursor === undefined) return this.end;
    if (cursor === BEFORE_CREATION) return this.isFirstHome ? 0 : -1;
    const [name, position = ''] = cursor.split('.');
    const isOwn = name === this.name && /^\d+$/.test(position) && Number(position) <= this.end;
    return isOwn ? Number(position) : -1;
  }
}
