import type { BrokerId } from '../../../topology/index.ts';
import { comparePlacements, type ReadonlyIdSet } from '../../model/index.ts';
import type { Needs } from '../parts.ts';
import { isOutbox, type QueueRecord } from '../definitions.ts';
import type { Flow, Op, OpOf } from '../flow/index.ts';
import { Donor, Ferry, openCopy, Standby } from '../holder/index.ts';
import { Home, type HomeParts, type MessageCounts } from '../home/index.ts';

export type RoleParts = HomeParts & Needs<'outboxes'>;

const OPENINGS = ['attach', 'hold', 'offer', 'forward', 'collect'] as const;
export type Opening = OpOf<(typeof OPENINGS)[number]>;
export const isOpening = (op: Op): op is Opening => OPENINGS.some((type) => type === op.type);

/** Whether this broker is mobile, and the record is another site's outbox that it may carry messages for. */
export function isFerried(
  { mesh, self }: Needs<'mesh' | 'self'>,
  { definition, placement }: QueueRecord,
): boolean {
  if (!mesh.self.mobile || definition.target === undefined) return false;
  return !placement.holders.includes(self) && mesh.isFar(placement.home);
}

export interface RoleHost {
  /** The summed counters of the queues' homes that have ended. */
  readonly retired: MessageCounts;
  /** Tells recovery to look at this broker's entities again. */
  entitiesChanged(): void;
}

/**
 * This broker's role for one queue. It starts and stops a home, a standby, a donor or a ferry as the queue's placement changes.
 */
export class Role {
  home: Home | undefined;
  donor: Donor | undefined;
  private standby: Standby | undefined;
  private ferry: Ferry | undefined;
  private lacked: ReadonlyIdSet | undefined;
  private clientBrokers: readonly BrokerId[] = [];

  constructor(
    private readonly parts: RoleParts,
    readonly record: QueueRecord,
    private readonly host: RoleHost,
  ) {}

  /** Whether this broker is or was a standby that hasn't fetched the whole backlog. */
  get isBehind(): boolean {
    const copy = this.parts.store.copies.get(this.record.key);
    const lacked = this.standby?.lacked ?? this.lacked;
    return copy !== undefined && lacked !== undefined && lacked.without(copy.held, copy.settled).size > 0;
  }

  update(): void {
    const { parts, record } = this;
    const { key, placement } = record;
    if (this.standby !== undefined && comparePlacements(this.standby.placement, placement) !== 0)
      this.endStandby();
    if (placement.home !== parts.self || placement.epoch !== this.home?.epoch) this.endHome();
    if (placement.home === parts.self) {
      this.home ??= new Home(parts, record, this.clientBrokers, () => this.host.entitiesChanged());
      this.home.update();
    }
    if (this.donor?.isWaiting === false) this.donor = undefined;
    const copy = parts.store.copies.get(key);
    // A copy that was held under a placement is a donor's, and is given back like any other.
    if (isFerried(parts, record) && copy?.record === undefined)
      return (this.ferry ??= new Ferry(parts, record)).update();
    this.ferry?.stop();
    this.ferry = undefined;
    if (copy !== undefined && !placement.holders.includes(parts.self)) {
      this.donor ??= new Donor(parts, record, copy);
      this.donor.offer();
    }
  }

  /** Takes an incoming flow if its opener knows the same placement as this broker. Otherwise returns false. */
  accept(flow: Flow, opening: Opening): boolean {
    if (opening.type === 'hold') {
      const { placement } = this.record;
      if (comparePlacements(opening.placement, placement) !== 0) return false;
      this.endStandby();
      const copy = openCopy(this.parts.store, this.record);
      this.standby = new Standby(this.parts, copy, placement, flow, this.clientBrokers);
    } else if (this.home === undefined || opening.epoch !== this.home.epoch) {
      return false;
    } else if (opening.type === 'attach') {
      this.home.attach(flow, opening);
    } else if (opening.type === 'forward') {
      this.home.forwarded(flow, opening);
    } else if (opening.type === 'collect') {
      this.home.forwarder?.ferries.add(flow, opening);
    } else {
      this.home.offered(flow, opening);
    }
    return true;
  }

  /**
   * Called when the disk has lost messages. Restarting replication makes the holders compare copies and refill this
   * one.
   */
  repair(): void {
    this.home?.state.replication.restartAll();
    this.endStandby();
  }

  /**
   * Called when the messages' ages have jumped. An extension has computed its expiry times, so its home is restarted.
   */
  age(): void {
    if (this.home?.extensionHost !== undefined) this.endHome();
    this.parts.recheck.emit(this.record.key);
  }

  stop(): void {
    this.endHome();
    this.endStandby();
    this.donor?.stop();
    this.ferry?.stop();
  }

  private endHome(): void {
    if (this.home === undefined) return;
    this.clientBrokers = this.home.clientBrokers();
    this.home.stop();
    if (!isOutbox(this.record)) this.host.retired.add(this.home.state.counts);
    this.home = undefined;
  }

  private endStandby(): void {
    if (this.standby === undefined) return;
    this.clientBrokers = this.standby.clientBrokers;
    this.lacked = this.standby.lacked ?? this.lacked;
    this.standby.stop();
    this.standby = undefined;
  }
}
