import { messageOf, type Timer } from '../../runtime/index.ts';
import { WireWriter } from '../../broker/codec/amqp091/index.ts';
import { loginOf } from './raw-connection.ts';
import { Frame, frame, Line091, Method, method } from './raw-connection091.ts';
import type { Place } from './reconnecting-client.ts';

const AT_ONCE = 50;
const DECLARE = 50 * 0x1_0000 + 10;
const BIND = 50 * 0x1_0000 + 20;
const EXCLUSIVE = 4;
const NO_ACK = 2;

export interface VisitorCounts {
  readonly visits: number;
  /** Those that met a broker that was down, or didn't get their message. */
  readonly failed: number;
}

class Visitor extends Line091 {
  /** Gets a message of its own through a temporary queue and a binding. */
  async visit(politely: boolean): Promise<void> {
    await this.open();
    const declared = await this.call(DECLARE, (out) => out.u16(0).shortText('').u8(EXCLUSIVE).u32(0));
    const queue = declared.shortText();
    await this.call(BIND, (out) =>
      out.u16(0).shortText(queue).shortText('amq.direct').shortText(queue).u8(0).u32(0),
    );
    await this.call(Method.consume, (out) => out.u16(0).shortText(queue).shortText('').u8(NO_ACK).u32(0));
    this.write(1, method(Method.publish).u16(0).shortText('amq.direct').shortText(queue).u8(0));
    this.socket.write(frame(Frame.header, 1, new WireWriter().u16(60).u16(0).u64(0).u16(0).finish()));
    await this.expect(Method.deliver);
    if (!politely) this.fail(new Error('hung up'));
  }
}

/** Clients beside the flows, spread over the brokers: some that sit idle, and some that come and go. */
export class Visitors {
  private readonly lines = new Set<Line091>();
  private readonly counts = { visits: 0, failed: 0 };
  private present = 0;
  private timer: Timer | undefined;

  constructor(
    private readonly place: Place,
    private readonly perSecond: number,
  ) {}

  async connect(count: number): Promise<void> {
    const connect = async (): Promise<void> => {
      while (this.lines.size < count) await this.enter(this.lines.size).open();
    };
    await Promise.all(Array.from({ length: AT_ONCE }, connect)).catch((error: unknown) => {
      throw new Error(`idle connection ${this.lines.size} of ${count}: ${messageOf(error)}`);
    });
  }

  start(): void {
    if (this.perSecond === 0) return;
    this.timer = this.place.clock.after(1000 / this.perSecond, () => this.start());
    if (this.present < AT_ONCE) void this.visit(this.counts.visits++);
  }

  stop(): void {
    this.timer?.cancel();
  }

  async close(): Promise<VisitorCounts> {
    const counts = { ...this.counts };
    await Promise.all(Array.from(this.lines, (line) => line.close()));
    return counts;
  }

  private enter(turn: number): Visitor {
    const urls = [...this.place.urls.values()];
    const visitor = new Visitor(loginOf(urls[turn % urls.length] as string));
    this.lines.add(visitor);
    return visitor;
  }

  private async visit(turn: number): Promise<void> {
    const visitor = this.enter(turn);
    this.present++;
    await visitor.visit(turn % 3 > 0).catch(() => this.counts.failed++);
    await visitor.close();
    this.lines.delete(visitor);
    this.present--;
  }
}
