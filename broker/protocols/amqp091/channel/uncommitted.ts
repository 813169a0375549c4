import { Deque, Reader, Writer } from '../../../../runtime/index.ts';
import type { Route, StagedBody, StagingAccount } from '../../../core/index.ts';
import { withProperties } from '../../../codec/convert/index.ts';
import { type Message, messageCodec } from '../../../model/index.ts';
import { OPERATION_MEMORY_BYTES } from '../limits.ts';

/** Less than this stays in memory, however full staging is. */
const LEAST_SPOOLED_BYTES = 64 * 1024;
/** A batch is read back whole, so it ends after the message that takes it past this. */
const BATCH_BYTES = 1024 * 1024;

export interface Publish {
  readonly message: Message;
  readonly mandatory: boolean;
  readonly route: Route;
}

interface SpooledBatch {
  /** Each publish's `mandatory` and message. */
  readonly body: StagedBody;
  readonly routes: readonly Route[];
}

/** A message is a view of the socket's chunk, and would keep all of that alive while it waits. */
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

  /** With a promise, add nothing until it resolves. */
  spoolIfTight(): Promise<void> | undefined {
    const isTight = this.memoryBytes >= LEAST_SPOOLED_BYTES && this.account.staging.roomBytes < 0;
    return isTight ? this.spool() : undefined;
  }

  /** Gives the publishes up, oldest first. `ready` resolves when publishing may go on, and is asked before each load. */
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
