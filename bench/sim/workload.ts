import type { BindingDefinition, Sink } from '../../broker/federation/index.ts';
import type { Audit, TrackedMessage } from './audit.ts';
import type { Run } from './broker.ts';
import { expectRefusals, publish, SimConsumer } from './client.ts';
import type { Contracts } from './contracts.ts';
import { declare, type QueueKind, VHOST } from './queues.ts';
import type { FaultHistory } from './fault-history.ts';
import type { World } from './world.ts';

/** Where nothing changes for this long, a message must be confirmed and delivered, whatever is broken. */
export const PATIENCE_MS = 6000;
const NO_ARGUMENTS = Buffer.alloc(0);

/** Clients on every broker that publish, consume, declare, bind, purge and delete, for as long as it runs. */
export class Workload {
  readonly consumers: SimConsumer[] = [];
  /** While it is set, only the consumers go on. */
  isResting = false;
  private running = true;

  constructor(
    private readonly world: World,
    private readonly history: FaultHistory,
    private readonly audit: Audit,
    private readonly queues: readonly QueueKind[],
    private readonly contracts?: Contracts,
  ) {}

  start(): void {
    for (const run of this.world.runs) this.connect(run);
    for (const broker of this.world.brokers) {
      broker.started.on((run) => void run.federation.catalog.caughtUp.then(() => this.connect(run)));
    }
  }

  /** The consumers go on. */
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
    const { world, contracts } = this;
    const record = declare(run, queue);
    const kind = contracts?.classFor(queue);
    const habits = {
      prefetch: world.pick([1, 5, 100]),
      longestAckMs: world.pick([0, 30]),
      requeueChance: queue.ordered ? 0 : 0.05,
      subscribe: contracts && kind && ((sink: Sink) => contracts.subscribe(run, record, kind, sink)),
    };
    this.consumers.push(new SimConsumer(world, this.audit, run, record, habits));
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
      if (sent === 0) world.scheduler.after(PATIENCE_MS, () => this.checkProgress(tracked));
    }
  }

  /** Promise 3: every island works. */
  private checkProgress(tracked: TrackedMessage): void {
    const { origin, queue, publishedMs } = tracked;
    if (this.history.lastChangeMs >= publishedMs || origin.process.state !== 'running') return;
    // Promise 7: however many brokers have an alarm, one that has none goes on confirming.
    if (this.history.wasAlarmed(origin.broker, publishedMs)) return;
    const company = this.history.company(origin.broker, publishedMs);
    if (queue.minCopies > 1 && company.length * 2 <= this.world.brokers.length + this.history.disksLost)
      return;
    if (!tracked.confirmed)
      this.audit.fail(tracked, `wasn't confirmed within ${PATIENCE_MS} ms without a new fault`);
    const awaited = this.consumers.some(
      ({ active, run, record }) =>
        active &&
        record.definition.name === queue.name &&
        run.broker.run === run &&
        company.includes(run.broker),
    );
    if (awaited && tracked.deliveries === 0 && !queue.dies)
      this.audit.fail(tracked, `wasn't delivered within ${PATIENCE_MS} ms without a new fault`);
  }

  private clear(run: Run, queue: QueueKind): void {
    const door = run.federation.queue(declare(run, queue));
    const ended = this.audit.clear(queue);
    const call = this.world.chance(0.5) ? door.purge() : door.delete({ ifUnused: false, ifEmpty: false });
    // One that is refused or never answered may still be carried out, by a home that is slow to hear of it.
    call.then(() => this.history.isCalm && ended(), expectRefusals(run));
  }

  private resubscribe(run: Run, queue: QueueKind): void {
    const old = this.consumers.find(
      (each) => each.active && each.run === run && each.record.definition.name === queue.name,
    );
    if (old === undefined) return;
    old.cancel();
    this.subscribe(run, queue);
  }

  /** Promise 1: once a flush is over, every broker that answers has the binding. */
  private rebind(run: Run, queue: QueueKind): void {
    const { catalog } = run.federation;
    const { world } = this;
    const name = world.pick(['lasting', 'passing']);
    const definition = {
      vhost: VHOST,
      name,
      kind: 'direct',
      durable: true,
      autoDelete: false,
      internal: false,
    };
    const exchange =
      catalog.exchanges.get(VHOST, name) ??
      catalog.declareExchange({ ...definition, arguments: NO_ARGUMENTS });
    if (name === 'passing' && world.chance(0.3)) return catalog.deleteExchange(exchange);
    declare(run, queue);
    const routingKey = name === 'passing' ? 'shared' : `${run.broker.name} ${world.nowMs}`;
    const ends = { vhost: VHOST, source: name, destinationKind: 'queue', destination: queue.name } as const;
    const binding: BindingDefinition = { ...ends, routingKey, arguments: NO_ARGUMENTS };
    if (name === 'passing' && world.chance(0.5)) return catalog.unbind(binding);
    catalog.bind(binding);
    if (name === 'passing' || queue.churns) return;
    const sinceMs = world.nowMs;
    void catalog.flush().then(() => run.process.defer(() => this.checkBound(run, routingKey, sinceMs)));
  }

  private checkBound(run: Run, routingKey: string, sinceMs: number): void {
    for (const { name, run: other } of this.history.company(run.broker, sinceMs)) {
      const bindings = Array.from(other?.federation.catalog.bindings() ?? []);
      if (!bindings.some((binding) => binding.routingKey === routingKey)) {
        throw new Error(`${name} lacks the binding '${routingKey}' after the flush`);
      }
    }
  }
}
