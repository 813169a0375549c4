import { argumentsOf, encodeArguments, type SideQueue } from '../../broker/core/index.ts';
import type { BarrierHold, ExchangeRecord, Federation, QueueRecord } from '../../broker/federation/index.ts';
import { type Clock, schema } from '../../runtime/index.ts';
import { COPIES, exchangeNameOf, isRetainedQueue, retainedQueueOf } from './settings.ts';

const DEFAULT_COPIES = 2;
/** The question that a keeper answers once all that came before it is stored. */
export const STORED = Buffer.alloc(0);

interface Pause {
  count: number;
  readonly over: Promise<void>;
  readonly end: () => void;
}

const nameCodec = schema.struct({ vhost: schema.text, name: schema.text });

/** What to summon the brokers with, to have them pause their publishes to a keeper. */
export const pauseSubject = (keeper: QueueRecord): Buffer => schema.encode(nameCodec, keeper.definition);

/**
 * An exchange's retained messages are in a hidden queue, its *keeper*, which is replicated, recovered and merged like
 * any other. This makes each keeper come and go with its exchange, and says when a publish may go to it.
 */
export class RetainedQueues {
  /** By the keeper's vhost and name. */
  private readonly pauses = new Map<string, Pause>();
  private readonly missing = new Map<ExchangeRecord, Promise<void>>();
  /** Those that this broker has published to. */
  private readonly used = new WeakSet<QueueRecord>();
  private readonly doubted = new Set<QueueRecord>();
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
        const keeper = name === undefined ? undefined : queues.get(item.definition.vhost, name);
        if (keeper !== undefined) this.check(keeper);
      }),
    ];
  }

  /** Undefined if the exchange is gone, or retains nothing. */
  exchangeOf({ definition: { vhost, name } }: QueueRecord): ExchangeRecord | undefined {
    const exchange = this.federation.catalog.exchanges.get(vhost, exchangeNameOf(name));
    return exchange && retainedQueueOf(exchange) === name ? exchange : undefined;
  }

  /** Declares it if it isn't there. Undefined if the exchange retains nothing. */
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
    return name === undefined
      ? undefined
      : { name, admit: (queue) => (queue ? this.admit(queue) : this.awaitQueue(exchange)) };
  }

  /** For an exchange whose keeper is unknown here. Most likely it is the next entry to arrive. */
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
  private admit(keeper: QueueRecord): Promise<void> | undefined {
    this.used.add(keeper);
    const { vhost, name } = keeper.definition;
    return this.pauses.size === 0 ? undefined : this.pauses.get(JSON.stringify([vhost, name]))?.over;
  }

  /** Pauses this broker's publishes to a keeper, and is ready when the keeper has stored the earlier ones. */
  pause(subject: Buffer): BarrierHold {
    const { vhost, name } = schema.decode(nameCodec, subject);
    const key = JSON.stringify([vhost, name]);
    const pause = this.pauses.get(key) ?? newPause();
    this.pauses.set(key, pause);
    pause.count++;
    const keeper = this.federation.catalog.queues.get(vhost, name);
    const isUsed = keeper !== undefined && this.used.has(keeper);
    return {
      ready: isUsed ? this.federation.queue(keeper).consult(STORED, 0) : Promise.resolve(),
      leave: () => {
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

  /** Only its home deletes a keeper: any other broker may just not have heard of the exchange yet. */
  private isOrphan(queue: QueueRecord): boolean {
    const isHere = queue.placement.home === this.federation.self.broker;
    return isHere && isRetainedQueue(queue.definition.name) && this.exchangeOf(queue) === undefined;
  }

  private check(queue: QueueRecord): void {
    if (!this.isOrphan(queue) || this.doubted.has(queue)) return;
    this.doubted.add(queue);
    // The catalog is in the middle of a change.
    this.clock.defer(() => void this.sweep(queue));
  }

  private async sweep(queue: QueueRecord): Promise<void> {
    const { catalog } = this.federation;
    await catalog.caughtUp;
    await catalog.flush();
    this.doubted.delete(queue);
    if (!this.stopped && this.isOrphan(queue)) this.federation.discard(queue);
  }
}

function newPause(): Pause {
  let end = (): void => {};
  const over = new Promise<void>((resolve) => {
    end = resolve;
  });
  return { count: 0, over, end };
}
