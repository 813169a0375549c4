import type { Flow } from '../flow.ts';
import type { Op } from '../ops.ts';
import { type Carrier, type Course, Segment } from './segment.ts';

/** A segment inside a site. It is an ordinary flow on a shared lane, which takes each op as soon as it is admitted. */
export class LaneSegment extends Segment {
  private readonly write = (op: Op): void => (op.type === 'close' ? this.flow.close() : this.flow.send(op));
  private readonly resume = (): void => this.retry();

  constructor(
    carrier: Carrier,
    course: Course,
    private readonly flow: Flow,
    protected readonly onReleased: () => void,
  ) {
    super(carrier, course);
    flow.handler = { onOp: (op) => this.receive(op), onClose: () => this.end() };
  }

  retry(): void {
    while (this.admit()) {
      if (this.flow.congested && 'message' in (this.head as Op)) return this.flow.whenClear(this.resume);
      this.sendHead(this.write);
    }
  }

  protected readonly shareBytesPerSecond = Infinity;

  protected onQueued(): void {
    this.retry();
  }

  protected sendAhead(op: Op): void {
    this.write(op);
  }
}
