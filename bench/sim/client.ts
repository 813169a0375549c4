/** The simulator's publisher and consumer. They call a broker's federation directly, and report to the audit. */
import {
  type Delivery,
  type QueueRecord,
  QueueRefusal,
  type Sink,
  type Subscription,
} from '../../broker/federation/index.ts';
import type { Audit, TrackedMessage } from './audit.ts';
import type { Run } from './broker.ts';
import { declare, type QueueKind } from './queues.ts';
import type { World } from './world.ts';

/** Returns a rejection handler that accepts a queue's refusal. Any other error is a bug, and fails the run. */
export function expectRefusals(run: Run): (error: unknown) => void {
  return (error) => {
    if (error instanceof QueueRefusal) return;
    run.process.defer(() => {
      throw error;
    });
  };
}

export function publish(
  audit: Audit,
  run: Run,
  queue: QueueKind,
  persistent = true,
  bytes?: number,
): TrackedMessage {
  const { catalog } = run.federation;
  const record = declare(run, queue);
  const tracked = audit.publish(run, queue, persistent, bytes);
  run.federation.queue(record).publish(tracked.message, {
    settled(stored) {
      if (!stored) audit.fail(tracked, 'was refused');
      audit.confirm(tracked, catalog.queues.get(record.definition.vhost, queue.name) !== record);
    },
  });
  return tracked;
}

export type Subscribe = (sink: Sink) => Promise<Subscription>;

export interface ConsumerBehaviour {
  readonly prefetch: number;
  readonly longestAckMs: number;
  readonly requeueChance: number;
  /** Replaces the ordinary consume. */
  readonly subscribe?: Subscribe | undefined;
}

/** A consumer that stays until its own broker is killed. The failure of any other broker must not cancel it. */
export class SimConsumer {
  active = false;
  received = 0;
  subscription: Subscription | undefined;
  private unacknowledged = 0;
  private isEvicted = false;

  constructor(
    private readonly world: World,
    private readonly audit: Audit,
    readonly run: Run,
    readonly record: QueueRecord,
    private readonly behaviour: ConsumerBehaviour,
  ) {
    const sink = {
      credit: () => behaviour.prefetch - this.unacknowledged,
      deliver: (delivery: Delivery) => this.receive(delivery),
      cancelled: () => this.evicted(),
    };
    const options = { exclusive: false, priority: 0 };
    (behaviour.subscribe?.(sink) ?? run.federation.queue(record).consume(sink, options)).then(
      (subscription) => {
        this.subscription = subscription;
        this.active = !this.isEvicted;
        subscription.wake();
      },
      expectRefusals(run),
    );
  }

  /** Whether its prefetch lets it keep up with the workload, when each delivery takes a round trip to another site. */
  get keepsUp(): boolean {
    return this.behaviour.prefetch >= 100 || !this.run.topology.isFar(this.record.placement.home);
  }

  cancel(): void {
    this.active = false;
    void this.subscription?.cancel();
  }

  private receive(delivery: Delivery): void {
    if (!this.active) throw new Error('a consumer got a delivery after its cancel');
    if (++this.unacknowledged > this.behaviour.prefetch)
      throw new Error('a consumer got more than its prefetch');
    this.received++;
    const tracked = this.audit.deliver(delivery, this);
    this.run.process.after(this.world.between(0, this.behaviour.longestAckMs), () => {
      this.unacknowledged--;
      const mayReject = tracked.queue.dies && this.record.definition.name === tracked.queue.name;
      if (this.world.chance(this.behaviour.requeueChance)) {
        delivery.requeue();
      } else if (mayReject && this.world.chance(0.3)) {
        delivery.reject();
      } else {
        tracked.acked = true;
        delivery.ack();
      }
      this.subscription?.wake();
    });
  }

  /** Promise 5: a consumer is cancelled only if its queue was deleted. */
  private evicted(): void {
    const { vhost, name } = this.record.definition;
    this.active = false;
    this.isEvicted = true;
    if (this.run.federation.catalog.queues.get(vhost, name) === this.record) {
      throw new Error(
        `the consumer of '${name}' on ${this.run.broker.name} was cancelled, and its queue is there`,
      );
    }
  }
}
