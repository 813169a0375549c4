import { argumentsOf, encodeArguments, type SideQueue } from '../../broker/core/index.ts';
import type {
  BarrierHold,
  ExchangeRecord,
  Federation,
  Queue,
  QueueRecord,
} from '../../broker/federation/index.ts';
import { type Clock, schema } from '../../runtime/index.ts';
import { COPIES, exchangeNameOf, isRetainedQueue, retainedQueueOf } from './settings.ts';

const DEFAULT_COPIES = 2;
/** The call that a retained queue's home answers once all that came before it is stored. */
export const STORED = Buffer.alloc(0);

interface Pause {
  count: number;
  readonly over: Promise<void>;
  readonly end: () => void;
}

const nameCodec = schema.struct({ vhost: schema.text, name: schema.text });

/** The subject of the barrier at which brokers pause their publishes to a retained queue. */
export const pauseSubject = (queue: QueueRecord): Buffer => schema.encode(nameCodec, queue.definition);

/**
 * An exchange's retained messages are in a hidden queue, which is replicated, recovered and merged like any other. This
 * class makes that queue come and go with its exchange, and pauses publishes to it at the end of a replay.
 */
export class RetainedQueues {
  /** The barriers that are open here, by the retained queue's vhost and name. */
  private readonly pauses = new Map<string, Pause>();
  private readonly missing = new Map<ExchangeRecord, Promise<void>>();
  /** The retained queues that this broker has published to. */
  private readonly used = new WeakSet<QueueRecord>();
  private readonly sweeping = new Set<QueueRecord>();
  private readonly unsubscribe: readonly (() => void)[];
  private stopped = false;

  constructor(
    private readonly federation: Federation,
    private readonly clock: Clock,
  ) {
    const { exchanges, queues } = federation.catalog;
    for (const queue of queues.all()) this.check(queue);
    this.unsubscribe = [
      queues.changed.on(({ item, present }) => present && this.check(item)),
      exchanges.changed.on(({ item }) => {
        const name = retainedQueueOf(item);
        const queue = name === undefined ? undefined : queues.get(item.definition.vhost, name);
        if (queue !== undefined) this.check(queue);
      }),
    ];
  }

  /** Undefined if the exchange is gone, or retains nothing. */
  exchangeOf({ definition: { vhost, name } }: QueueRecord): ExchangeRecord | undefined {
    const exchange = this.federation.catalog.exchanges.get(vhost, exchangeNameOf(name));
    return exchange && retainedQueueOf(exchange) === name ? exchange : undefined;
  }

  /** Returns an exchange's retained queue, declaring it if need be, or undefined if the exchange retains nothing. */
  provide(exchange: ExchangeRecord): QueueRecord | undefined {
    const { catalog } = this.federation;
    const { vhost, durable } = exchange.definition;
    const name = retainedQueueOf(exchange);
    if (name === undefined || catalog.exchanges.get(vhost, exchange.definition.name) !== exchange)
      return undefined;
    const copies = argumentsOf(exchange.definition).get(COPIES) ?? { type: 'I', value: DEFAULT_COPIES };
    const table = encodeArguments(new Map([[COPIES, copies]]));
    return (
      catalog.queues.get(vhost, name) ??
      catalog.declareQueue({ vhost, name, durable, autoDelete: false, owner: undefined, arguments: table })
    );
  }

  sideQueueOf(exchange: ExchangeRecord): SideQueue | undefined {
    const name = retainedQueueOf(exchange);
    if (name === undefined) return undefined;
    return { name, admit: (queue) => (queue ? this.admit(queue) : this.awaitQueue(exchange)) };
  }

  /** Waits for a retained queue that is unknown here. Most likely it is the next catalog entry to arrive. */
  private awaitQueue(exchange: ExchangeRecord): Promise<void> {
    const asking =
      this.missing.get(exchange) ??
      this.federation.catalog.flush().then(() => {
        this.missing.delete(exchange);
        if (!this.stopped) this.provide(exchange);
      });
    this.missing.set(exchange, asking);
    return asking;
  }

  /** A promise means that a replay is changing over to live messages: publish when it resolves. */
  private admit(queue: QueueRecord): Promise<void> | undefined {
    this.used.add(queue);
    const { vhost, name } = queue.definition;
    return this.pauses.size === 0 ? undefined : this.pauses.get(JSON.stringify([vhost, name]))?.over;
  }

  /** Pauses this broker's publishes to a retained queue. The hold is ready once the earlier ones are stored. */
  pause(subject: Buffer): BarrierHold {
    const { vhost, name } = schema.decode(nameCodec, subject);
    const key = JSON.stringify([vhost, name]);
    const pause = this.pauses.get(key) ?? newPause();
    this.pauses.set(key, pause);
    pause.count++;
    const queue = this.federation.catalog.queues.get(vhost, name);
    const isUsed = queue !== undefined && this.used.has(queue);
    return {
      ready: isUsed ? whenStored(this.federation.queue(queue)) : Promise.resolve(),
      release: () => {
        if (--pause.count > 0) return;
        this.pauses.delete(key);
        pause.end();
      },
    };
  }

  stop(): void {
    this.stopped = true;
    for (const unsubscribe of this.unsubscribe) unsubscribe();
  }

  /** Only its home deletes a retained queue, since any other broker may just not have heard of the exchange yet. */
  private isOrphan(queue: QueueRecord): boolean {
    const isHere = queue.placement.home === this.federation.self.broker;
    return isHere && isRetainedQueue(queue.definition.name) && this.exchangeOf(queue) === undefined;
  }

  private check(queue: QueueRecord): void {
    if (!this.isOrphan(queue) || this.sweeping.has(queue)) return;
    this.sweeping.add(queue);
    // The sweep is deferred because the catalog is in the middle of a change.
    this.clock.defer(() => void this.sweep(queue));
  }

  private async sweep(queue: QueueRecord): Promise<void> {
    const { catalog } = this.federation;
    await catalog.caughtUp;
    await catalog.flush();
    this.sweeping.delete(queue);
    if (!this.stopped && this.isOrphan(queue)) this.federation.discard(queue);
  }
}

async function whenStored(queue: Queue): Promise<void> {
  if (!(await queue.forwarded())) throw new Error('publishes still wait in an outbox');
  await queue.callExtension(STORED, 0);
}

function newPause(): Pause {
  let end = (): void => {};
  const over = new Promise<void>((resolve) => {
    end = resolve;
  });
  return { count: 0, over, end };
}
