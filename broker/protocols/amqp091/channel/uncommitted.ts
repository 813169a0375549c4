import { Deque, Reader, Writer } from '../../../../runtime/index.ts';
import { withProperties } from '../../../codec/convert/index.ts';
import type { Route, StagedBody, StagingAccount } from '../../../core/index.ts';
import { type Message, messageCodec } from '../../../model/index.ts';
import { OPERATION_MEMORY_BYTES } from '../limits.ts';

/** A transaction with less than this in memory isn't spooled, however full staging is. */
const LEAST_SPOOLED_BYTES = 64 * 1024;
/** A spooled batch is read back whole, so it ends with the message that takes it past this size. */
const BATCH_BYTES = 1024 * 1024;

export interface Publish {
  readonly message: Message;
  readonly mandatory: boolean;
  readonly route: Route;
}

interface SpooledBatch {
  /** Holds the `mandatory` flag and the message of each publish. */
  readonly body: StagedBody;
  readonly routes: readonly Route[];
}

/** Copies a message out of the socket's chunk, all of which it would otherwise keep alive until the commit. */
function detach(message: Message): Message {
  const own = (view: Buffer): Buffer => (view.length * 2 < view.buffer.byteLength ? Buffer.from(view) : view);
  return withProperties(message, own(message.properties), own(message.body));
}

const memoryOf = ({ message }: Publish): number => OPERATION_MEMORY_BYTES + message.size;

/** The publishes of an open transaction, in order. The older ones go to the spool while staging is short of memory. */
export class Uncommitted {
  private spooled: SpooledBatch[] = [];
  private inMemory = new Deque<Publish>();
  private memoryBytes = 0;
  private latestRoute: Route = [];

  constructor(private readonly account: StagingAccount) {}

  add(message: Message, mandatory: boolean, route: Route): void {
    // Equal routes share one array, as they stay in memory when their messages are spooled.
    const { latestRoute: latest } = this;
    if (route.length !== latest.length || route.some((queue, at) => queue !== latest[at]))
      this.latestRoute = route;
    const publish = { message: detach(message), mandatory, route: this.latestRoute };
    this.inMemory.push(publish);
    this.count(memoryOf(publish));
  }

  /** Spools what is in memory if staging is full. If it returns a promise, add nothing until that resolves. */
  spoolIfTight(): Promise<void> | undefined {
    const isTight = this.memoryBytes >= LEAST_SPOOLED_BYTES && this.account.staging.roomBytes < 0;
    return isTight ? this.spool() : undefined;
  }

  /** Yields the publishes in batches, oldest first. Before it loads a spooled batch, it waits for `ready`. */
  async *drain(ready: () => Promise<void>): AsyncGenerator<Iterable<Publish>> {
    for (const { body, routes } of this.spooled) {
      await ready();
      await body.load();
      const { bytes } = body;
      if (bytes === undefined) throw new Error('a transaction was ended during its commit');
      body.release();
      this.count(bytes.length);
      yield decode(bytes, routes);
      this.count(-bytes.length);
    }
    yield this.drainMemory();
  }

  clear(): void {
    for (const { body } of this.spooled) body.release();
    this.spooled = [];
    this.inMemory = new Deque();
    this.count(-this.memoryBytes);
  }

  private *drainMemory(): Generator<Publish> {
    for (let next = this.inMemory.shift(); next !== undefined; next = this.inMemory.shift()) {
      yield next;
      this.count(-memoryOf(next));
    }
  }

  private async spool(): Promise<void> {
    while (this.inMemory.length > 0) await this.spoolBatch();
  }

  private spoolBatch(): Promise<void> {
    const out = new Writer();
    const routes: Route[] = [];
    while (this.inMemory.length > 0 && out.length < BATCH_BYTES) {
      const publish = this.inMemory.shift() as Publish;
      out.byte(publish.mandatory ? 1 : 0);
      messageCodec.write(out, publish.message);
      routes.push(publish.route);
      this.count(-memoryOf(publish));
    }
    const body = this.account.begin(0, 0);
    this.spooled.push({ body, routes });
    return body.spool(out.take());
  }

  private count(bytes: number): void {
    this.memoryBytes += bytes;
    this.account.count(bytes);
  }
}

function* decode(bytes: Buffer, routes: readonly Route[]): Generator<Publish> {
  const input = new Reader(bytes);
  for (const route of routes)
    yield { mandatory: input.byte() === 1, message: messageCodec.read(input), route };
}
