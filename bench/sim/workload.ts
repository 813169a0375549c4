import type { BindingDefinition, QueueRecord, Subscription } from '../../broker/federation/index.ts';
import type { Audit, TrackedMessage } from './audit.ts';
import type { Run } from './broker.ts';
import { expectRefusals, publish, SimConsumer, type Subscribe } from './client.ts';
import { declare, type QueueKind, VHOST } from './queues.ts';
import type { FaultHistory } from './fault-history.ts';
import type { World } from './world.ts';

/** If no fault begins or ends for this long, a message must be confirmed and delivered, whatever is still broken. */
export const timeoutMs = ({ hasSites }: World): number => (hasSites ? 25_000 : 6000);
const NO_ARGUMENTS = Buffer.alloc(0);
const FLAGS = { durable: true, autoDelete: false, internal: false };
const EXCHANGE = { vhost: VHOST, kind: 'direct', ...FLAGS, arguments: NO_ARGUMENTS };

/** Lets a feature have the consumers subscribe in its own way, and check its own state after the faults. */
export interface ConsumerExtension {
  /** Undefined leaves this consumer an ordinary one. */
  subscriberFor(run: Run, record: QueueRecord, queue: QueueKind): Subscribe | undefined;
  check(isActive: (subscription: Subscription) => boolean, limitMs: number): Promise<void>;
}

/** The clients of a random run. On every broker, they publish, consume, declare, bind, purge and delete. */
export class SimWorkload {
  readonly consumers: SimConsumer[] = [];
  /** While it is set, only the consumers go on. */
  isResting = false;
  private running = true;

  constructor(
    private readonly world: World,
    private readonly history: FaultHistory,
    private readonly audit: Audit,
    private readonly queues: readonly QueueKind[],
    private readonly extension?: ConsumerExtension,
  ) {}

  start(): void {
    for (const run of this.world.runs) this.connect(run);
    for (const broker of this.world.brokers) {
      broker.started.on((run) => void run.federation.catalog.caughtUp.then(() => this.connect(run)));
    }
  }

  /** Stops all clients but the consumers. */
  stop(): void {
    this.running = false;
  }

  private connect(run: Run): void {
    if (!this.running) return;
    for (const queue of this.queues) {
      const wanted = queue.ordered ? run.broker === this.world.brokers[0] : this.world.chance(0.5);
      if (wanted && !queue.backlog) this.subscribe(run, queue);
    }
    const tick = (): void => {
      if (!this.running) return;
      if (!this.isResting) this.act(run, this.world.pick(this.queues));
      run.process.after(this.world.between(0, 100 * this.world.brokers.length), tick);
    };
    tick();
  }

  private subscribe(run: Run, queue: QueueKind): void {
    const { world } = this;
    const record = declare(run, queue);
    const subscribe = this.extension?.subscriberFor(run, record, queue);
    const behaviour = {
      prefetch: world.pick([1, 5, 100]),
      longestAckMs: world.pick([0, 30]),
      requeueChance: queue.ordered ? 0 : 0.05,
      subscribe,
    };
    this.consumers.push(new SimConsumer(world, this.audit, run, record, behaviour));
  }

  private act(run: Run, queue: QueueKind): void {
    const { world } = this;
    if (queue.churns && world.chance(0.25)) return this.clear(run, queue);
    if (world.chance(0.08)) return this.rebind(run, queue);
    if (world.chance(0.05) && !queue.ordered && !queue.backlog) return this.resubscribe(run, queue);
    if (run.alarm.isOn) return;
    const burst = queue.backlog && world.chance(0.004) ? 300 : 1 + world.random.below(3);
    for (let sent = 0; sent < burst; sent++) {
      const tracked = publish(this.audit, run, queue, world.chance(0.85));
      if (sent === 0) world.scheduler.after(timeoutMs(world), () => this.checkProgress(tracked));
    }
  }

  /** Promise 3: every island keeps confirming and delivering. */
  private checkProgress(tracked: TrackedMessage): void {
    const { origin, queue, publishedMs } = tracked;
    if (this.history.lastChangeMs >= publishedMs || origin.process.state !== 'running') return;
    // Promise 7: however many brokers have an alarm, one that has none goes on confirming.
    if (this.history.wasAlarmed(origin.broker, publishedMs)) return;
    const reachable = this.history.reachableSince(origin.broker, publishedMs);
    // A quorum queue works only on the side that has a majority.
    if (queue.minCopies > 1 && reachable.length * 2 <= this.world.brokers.length + this.history.disksLost)
      return;
    if (!tracked.confirmed)
      this.audit.fail(tracked, `wasn't confirmed within ${timeoutMs(this.world)} ms without a new fault`);
    const awaited = this.consumers.some(
      ({ active, keepsUp, run, record }) =>
        active &&
        keepsUp &&
        record.definition.name === queue.name &&
        run.broker.run === run &&
        reachable.includes(run.broker),
    );
    if (awaited && tracked.deliveries === 0 && !queue.dies)
      this.audit.fail(tracked, `wasn't delivered within ${timeoutMs(this.world)} ms without a new fault`);
  }

  private clear(run: Run, queue: QueueKind): void {
    const proxy = run.federation.queue(declare(run, queue));
    const ended = this.audit.clear(queue);
    const call = this.world.chance(0.5) ? proxy.purge() : proxy.delete({ ifUnused: false, ifEmpty: false });
    // After a fault the removal never counts as ended, because a slow home may still carry it out later.
    call.then(() => this.history.hasHadNoFault && ended(), expectRefusals(run));
  }

  private resubscribe(run: Run, queue: QueueKind): void {
    const old = this.consumers.find(
      (each) => each.active && each.run === run && each.record.definition.name === queue.name,
    );
    if (old === undefined) return;
    old.cancel();
    this.subscribe(run, queue);
  }

  /**
   * Promise 1: once a flush is over, every broker that answers has the binding. That is checked on the exchange
   * `lasting`. The exchange `passing` is also deleted and unbound, to make conflicts in the catalog.
   */
  private rebind(run: Run, queue: QueueKind): void {
    const { catalog } = run.federation;
    const { world } = this;
    const name = world.pick(['lasting', 'passing']);
    const exchange = catalog.exchanges.get(VHOST, name) ?? catalog.declareExchange({ ...EXCHANGE, name });
    if (name === 'passing' && world.chance(0.3)) return catalog.deleteExchange(exchange);
    declare(run, queue);
    const routingKey = name === 'passing' ? 'shared' : `${run.broker.name} ${world.nowMs}`;
    const ends = { vhost: VHOST, source: name, destinationKind: 'queue', destination: queue.name } as const;
    const binding: BindingDefinition = { ...ends, routingKey, arguments: NO_ARGUMENTS };
    if (name === 'passing' && world.chance(0.5)) return catalog.unbind(binding);
    catalog.bind(binding);
    if (name === 'passing' || queue.churns) return;
    const sinceMs = world.nowMs;
    void catalog.flushFar().then(() => run.process.defer(() => this.checkBound(run, routingKey, sinceMs)));
  }

  private checkBound(run: Run, routingKey: string, sinceMs: number): void {
    for (const { name, run: other } of this.history.reachableSince(run.broker, sinceMs)) {
      const bindings = Array.from(other?.federation.catalog.bindings() ?? []);
      if (!bindings.some((binding) => binding.routingKey === routingKey)) {
        throw new Error(`${name} lacks the binding '${routingKey}' after the flush`);
      }
    }
  }
}
