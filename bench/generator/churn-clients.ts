import { messageOf, type Timer } from '../../runtime/index.ts';
import { WireWriter } from '../../broker/codec/amqp091/index.ts';
import { BASIC_CLASS, encode, FrameType, Method } from '../../broker/protocols/amqp091/index.ts';
import { frame, RawConnection091 } from './raw-connection091.ts';
import type { ClientEnvironment } from './reconnecting-client.ts';

const MAX_AT_ONCE = 50;
const EXCLUSIVE = 4;
const NO_ACK = 2;

/** A visit is one short-lived client: it connects, sends itself a message and leaves. */
export interface ChurnCounts {
  readonly visits: number;
  /** The visits that met a broker that was down, or did not get their message. */
  readonly failed: number;
}

class ChurnClient extends RawConnection091 {
  /** Sends itself a message through a temporary queue and a binding. Unless it `closesCleanly`, it then hangs up. */
  async visit(closesCleanly: boolean): Promise<void> {
    await this.open();
    const declared = await this.call(Method.queueDeclare, (out) =>
      out.u16(0).shortText('').u8(EXCLUSIVE).u32(0),
    );
    const queue = declared.shortText();
    await this.call(Method.queueBind, (out) =>
      out.u16(0).shortText(queue).shortText('amq.direct').shortText(queue).u8(0).u32(0),
    );
    await this.call(Method.basicConsume, (out) =>
      out.u16(0).shortText(queue).shortText('').u8(NO_ACK).u32(0),
    );
    this.write(1, encode(Method.basicPublish).u16(0).shortText('amq.direct').shortText(queue).u8(0));
    this.socket.write(
      frame(FrameType.header, 1, new WireWriter().u16(BASIC_CLASS).u16(0).u64(0).u16(0).finish()),
    );
    await this.expect(Method.basicDeliver);
    if (!closesCleanly) this.fail(new Error('hung up'));
  }
}

/** A scenario's `[clients]`, spread over the brokers: idle connections, and short-lived ones at a steady rate. */
export class ChurnClients {
  private readonly connections = new Set<RawConnection091>();
  private readonly counts = { visits: 0, failed: 0 };
  private visiting = 0;
  private timer: Timer | undefined;

  constructor(
    private readonly environment: ClientEnvironment,
    private readonly perSecond: number,
  ) {}

  async connect(count: number): Promise<void> {
    const connect = async (): Promise<void> => {
      while (this.connections.size < count) await this.add(this.connections.size).open();
    };
    await Promise.all(Array.from({ length: MAX_AT_ONCE }, connect)).catch((error: unknown) => {
      throw new Error(`idle connection ${this.connections.size} of ${count}: ${messageOf(error)}`);
    });
  }

  start(): void {
    if (this.perSecond === 0) return;
    this.timer = this.environment.clock.after(1000 / this.perSecond, () => this.start());
    if (this.visiting < MAX_AT_ONCE) void this.visit(this.counts.visits++);
  }

  stop(): void {
    this.timer?.cancel();
  }

  async close(): Promise<ChurnCounts> {
    const counts = { ...this.counts };
    await Promise.all(Array.from(this.connections, (connection) => connection.close()));
    return counts;
  }

  private add(turn: number): ChurnClient {
    const urls = [...this.environment.urls.values()];
    const client = new ChurnClient(urls[turn % urls.length] as string);
    this.connections.add(client);
    return client;
  }

  private async visit(turn: number): Promise<void> {
    const client = this.add(turn);
    this.visiting++;
    await client.visit(turn % 3 > 0).catch(() => this.counts.failed++);
    await client.close();
    this.connections.delete(client);
    this.visiting--;
  }
}
