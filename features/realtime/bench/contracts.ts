import type { ConsumerExtension, QueueKind, Run, Subscribe, World } from '../../../bench/sim/index.ts';
import type { Sink, Subscription, QueueRecord } from '../../../broker/federation/index.ts';
import { claims } from '../claims.ts';
import type { Contract } from '../contract/index.ts';
import { AdmissionRefusal, DeadlineQueue, type Qos } from '../subscriptions/index.ts';

const CAPACITY = {
  linkBytesPerSecond: 1_250_000,
  peers: [],
  messagesPerSecond: 1e6,
  memoryBytes: 1e12,
  diskBytes: 1e12,
};
/** Late messages are delivered and none is sampled, so the audit holds as it does for any consumer. */
const TERMS = { bytes: 2000, periodMs: 100, deadlineMs: 1000, late: 'deliver', sample: false } as const;

/** The real-time subscriptions of a simulated broker. */
export const qosOf = ({ core }: Run): Qos => core.hooksOf(claims).qos;

/**
 * `npm run simulate -- --contracts`: gives the simulated consumers real-time contracts. That brings admission, lanes of
 * their own and paced links under the same faults and the same audit as everything else.
 */
export class SimContracts implements ConsumerExtension {
  private readonly live = new Map<Subscription, Run>();
  /** The subscriptions that are being made. */
  private readonly begun = new Set<{ readonly run: Run }>();

  constructor(private readonly world: World) {
    for (const broker of world.brokers) broker.started.on(({ topology }) => topology.setCapacity(CAPACITY));
  }

  /** Only the ordered queue gets a hard contract, because that needs a queue with a single consumer. */
  subscriberFor(run: Run, record: QueueRecord, { ordered }: QueueKind): Subscribe | undefined {
    const kind = ordered ? 'hard' : this.world.pick(['soft', 'soft', 'best-effort', undefined] as const);
    return kind && ((sink) => this.subscribe(run, record, kind, sink));
  }

  /** A hard contract that is refused is asked for again as a soft one. */
  private async subscribe(
    run: Run,
    record: QueueRecord,
    kind: Contract['class'],
    sink: Sink,
  ): Promise<Subscription> {
    const from = [...new Set(run.topology.members().map(({ name }) => name))];
    const contract = { ...TERMS, class: kind, from, ...(kind === 'best-effort' && { bytes: 0 }) };
    const client = { consumerTag: '', user: '', deadlineQueue: new DeadlineQueue(), sink };
    const options = { exclusive: false, priority: 0 };
    const attempt = { run };
    this.begun.add(attempt);
    try {
      const subscription = await qosOf(run).subscribe({ record, contract, ...client, options });
      this.live.set(subscription, run);
      return subscription;
    } catch (error) {
      if (kind === 'hard' && error instanceof AdmissionRefusal)
        return this.subscribe(run, record, 'soft', sink);
      throw error;
    } finally {
      this.begun.delete(attempt);
    }
  }

  /**
   * After the faults there is capacity for all. So every broker must list each as admitted, and none once cancelled.
   */
  async check(isActive: (subscription: Subscription) => boolean, limitMs: number): Promise<void> {
    const isSubscribing = (): boolean => [...this.begun].some(({ run }) => run.broker.run === run);
    await this.world.expect(
      () => (isSubscribing() ? 'a subscription is still being made' : undefined),
      limitMs,
    );
    const survivors = [...this.live].filter(([each, run]) => isActive(each) && run.broker.run === run);
    await this.expectListed(survivors.length, limitMs);
    for (const [subscription] of survivors) void subscription.cancel();
    await this.expectListed(0, limitMs);
  }

  private async expectListed(count: number, limitMs: number): Promise<void> {
    const { world } = this;
    const endMs = world.nowMs + limitMs;
    for (const run of world.runs) {
      for (;;) {
        const rows = await world.scheduler.finish(qosOf(run).list());
        if (rows.length === count && rows.every(({ state }) => state === 'admitted')) break;
        if (world.nowMs >= endMs)
          throw new Error(
            `${run.broker.name} should list ${count} as admitted, and has ${JSON.stringify(rows)}`,
          );
        await world.scheduler.run(100);
      }
    }
  }
}
