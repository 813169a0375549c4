/**
 * Direct reply-to. A requester's address is an exclusive queue that only the default exchange can find, so a
 * reply reaches it from any broker as any message does. Knowing the random name is the permission.
 */
import type { Runtime } from '../../../runtime/index.ts';
import type { Federation, QueueRecord, Sink } from '../../federation/index.ts';
import type { Rights } from '../access/index.ts';
import type { QueueInfo, ReplySubscription } from '../api.ts';
import { unlessDeleted } from '../declare/index.ts';
import type { Lookups } from '../lookups.ts';
import { DIRECT_REPLY_TO, makeReplyQueueName, notFound } from '../names.ts';
import { ClientConsumer } from './consumer.ts';

class ReplyConsumer extends ClientConsumer implements ReplySubscription {
  discard = (): void => {};

  get address(): string {
    return this.queue.name;
  }

  override cancel(): Promise<void> {
    const cancelled = super.cancel();
    this.discard();
    return cancelled;
  }
}

/** One client's use of direct reply-to, as a requester and as a responder. */
export class Replies {
  private readonly owned = new Set<QueueRecord>();

  constructor(
    private readonly parts: {
      readonly runtime: Runtime;
      readonly federation: Federation;
      readonly lookups: Lookups;
    },
    private readonly rights: Rights,
    private readonly connection: number,
  ) {}

  async consume(sink: Sink, live: Set<ClientConsumer>): Promise<ReplySubscription> {
    const { federation, runtime } = this.parts;
    const queue = this.rights.resource('queue', makeReplyQueueName(runtime.random));
    this.rights.checkVhost();
    const record = federation.catalog.declareQueue({
      vhost: queue.vhost,
      name: queue.name,
      durable: false,
      autoDelete: false,
      owner: { ...federation.self, connection: this.connection },
      arguments: Buffer.alloc(0),
    });
    this.owned.add(record);
    const consumer = new ReplyConsumer(queue, sink, live);
    consumer.discard = () => this.discard(record);
    const started = consumer.start(federation.queue(record), { exclusive: true, priority: 0 }, false);
    if ((await unlessDeleted(queue, started)) === undefined) throw notFound(queue);
    return consumer;
  }

  /** A declare of an address, passive or not, only asks whether its requester is still there. */
  async check(name: string): Promise<QueueInfo> {
    const { federation, lookups } = this.parts;
    const exists = (): boolean => {
      const record = federation.catalog.queues.get(this.rights.vhost, name);
      return name === DIRECT_REPLY_TO || (record !== undefined && federation.isAlive(record));
    };
    this.rights.checkVhost();
    // Even a known address is asked about, since the deletion of a reply queue isn't flushed to the other brokers.
    const address = this.rights.resource('queue', name);
    if (name !== DIRECT_REPLY_TO) await lookups.ask([address], exists);
    if (!exists()) throw notFound(address);
    return { name, messages: 0, consumers: 1 };
  }

  discardAll(): void {
    for (const record of this.owned) this.discard(record);
  }

  private discard(record: QueueRecord): void {
    if (this.owned.delete(record)) this.parts.federation.discard(record);
  }
}
