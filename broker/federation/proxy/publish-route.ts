import type { Timer } from '../../../runtime/index.ts';
import type { BrokerId } from '../../../topology/index.ts';
import type { QueueRefusal, QueueStatus } from '../api.ts';
import type { QueueRecord } from '../definitions.ts';
import { OutboxSender, type SenderParts } from './outbox-sender.ts';
import type { UnconfirmedPublishes } from './unconfirmed-publishes.ts';

/** A declare waits this long for a far queue's counts, and then gives the last that it heard. */
const FAR_STATUS_MS = 1500;
/** A queue that seems to have moved to another site is often taken back at once, and then needs no outbox. */
const RECLAIM_MS = 100;

export interface RouteHost {
  /** Publishes wait, and the outbox's home is out of reach. */
  needsOutbox(): void;
  /** Publishes go straight to the queue's home from now on. */
  leftOutbox(): void;
  follow(): void;
}

/** Sends a proxy's publishes to an outbox while the queue's home is far, and straight to the home otherwise. */
export class PublishRoute {
  /** Set while publishes go to an outbox. */
  sender: OutboxSender | undefined = undefined;
  private mayBeReclaimed = false;
  private lastStatus: QueueStatus | undefined = undefined;

  constructor(
    private readonly parts: SenderParts,
    private readonly record: QueueRecord,
    private readonly publishes: UnconfirmedPublishes,
    private readonly host: RouteHost,
  ) {}

  /** Whether publishes go to the home, and aren't about to go to an outbox. */
  get isDirect(): boolean {
    return this.sender === undefined && !this.mayBeReclaimed;
  }

  /** `isDedicated`: the queue has real-time subscribers. `lastHome` is the home that the proxy is attached to. */
  choose(isDedicated: boolean, lastHome: BrokerId | undefined): void {
    const { parts, record, host } = this;
    const isWanted = parts.outboxes.isWanted(record, isDedicated);
    if (isWanted && this.isDirect) {
      if (lastHome !== undefined && lastHome !== record.placement.home) return this.awaitReclaim();
      this.sender = new OutboxSender(parts, record, this.publishes, {
        needed: () => host.needsOutbox(),
        left: () => {
          this.sender = undefined;
          host.leftOutbox();
        },
      });
    }
    this.sender?.update(isWanted);
  }

  /** The home's counts. For a far home, the latest that have come, with the messages that wait for it at this site. */
  async status(askHome: () => Promise<QueueStatus>): Promise<QueueStatus> {
    const { mesh, scheduler } = this.parts;
    const ask = async (): Promise<QueueStatus> => {
      if (this.sender !== undefined) await this.sender.catchUp();
      return (this.lastStatus = await askHome());
    };
    if (!mesh.isFar(this.record.placement.home)) return ask();
    let timer: Timer | undefined;
    await new Promise((resolve, reject) => {
      timer = scheduler.after(FAR_STATUS_MS, () => resolve(undefined));
      ask().then(resolve, (refusal: QueueRefusal) =>
        refusal.reason === 'unavailable' ? resolve(undefined) : reject(refusal),
      );
    });
    timer?.cancel();
    const { ready = 0, unacknowledged = 0, consumers = 0 } = this.lastStatus ?? {};
    return { ready: ready + ((await this.sender?.waiting()) ?? 0), unacknowledged, consumers };
  }

  private awaitReclaim(): void {
    this.mayBeReclaimed = true;
    this.parts.scheduler.after(RECLAIM_MS, () => {
      this.mayBeReclaimed = false;
      this.host.follow();
    });
  }
}
