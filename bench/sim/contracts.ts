import type { Sink, Subscription, QueueRecord } from '../../broker/federation/index.ts';
import type { Contract } from '../../features/realtime/contract/index.ts';
import { AdmissionRefusal, DeadlineQueue } from '../../features/realtime/subscriptions/index.ts';
import type { Run } from './broker.ts';
import type { QueueKind } from './queues.ts';
import type { World } from './world.ts';

const CAPACITY = {
  linkBytesPerSecond: 1_250_000,
  peers: [],
  messagesPerSecond: 1e6,
  memoryBytes: 1e12,
  diskBytes: 1e12,
};
/** Late messages are delivered and none is sampled, so the audit holds as it does for any consumer. */
const TERMS = { bytes: 2000, periodMs: 100, deadlineMs: 1000, late: 'deliver', sample: false } as const;

/** Gives consumers real-time contracts, and so their queues lanes of their own, and their links a pace. */
export class Contracts {
  private readonly live = new Map<Subscription, Run>();

  constructor(private readonly world: World) {
    for (const broker of world.brokers) broker.started.on(({ topology }) => topology.setCapacity(CAPACITY));
  }

  /** Only the queue with one consumer can have a hard one. Undefined for an ordinary consumer. */
  classFor({ ordered }: QueueKind): Contract['class'] | undefined {
    return ordered ? 'hard' : this.world.pick(['soft', 'soft', 'best-effort', undefined]);
  }

  /** A hard one that is refused asks again as a soft one. */
  async subscribe(run: Run, record: QueueRecord, kind: Contract['class'], sink: Sink): Promise<Subscription> {
    const from = [...new Set(run.topology.members().map(({ name }) => name))];
    const contract = { ...TERMS, class: kind, from, ...(kind === 'best-effort' && { bytes: 0 }) };
    const client = { consumerTag: '', user: '', deadlineQueue: new DeadlineQueue(), sink };
    const options = { exclusive: false, priority: 0 };
    try {
      const subscription = await run.qos.subscribe({ record, contract, ...client, options });
      this.live.set(subscription, run);
      return subscription;
    } catch (error) {
      if (kind === 'hard' && error instanceof AdmissionRefusal)
        return this.subscribe(run, record, 'soft', sink);
      throw error;
    }
  }

  /** With the faults over there is room for all, so every broker lists each as admitted, and none once they end. */
  async check(isActive: (subscription: Subscription) => boolean, limitMs: number): Promise<void> {
    const survivors = [...this.live].filter(([each, run]) => isActive(each) && run.broker.run === run);
    await this.expectListed(survivors.length, limitMs);
    for (const [subscription] of survivors) void subscription.cancel();
    await this.expectListed(0, limitMs);
  }

  private async expectListed(count: number, limitMs: number): Promise<void> {
    const { world } = this;
    const endMs = world.nowMs + limitMs;
    for (const { broker, qos } of world.runs) {
      for (;;) {
        const rows = await world.scheduler.finish(qos.list());
        if (rows.length === count && rows.every(({ state }) => state === 'admitted')) break;
        if (world.nowMs >= endMs)
          throw new Error(`${broker.name} should list ${count} as admitted, and has ${JSON.stringify(rows)}`);
        await world.scheduler.run(100);
      }
    }
  }
}
