import type { BrokerId } from '../../../topology/index.ts';
import { comparePlacements, type ReadonlyIdSet } from '../../model/index.ts';
import type { Context } from '../parts.ts';
import type { QueueRecord } from '../definitions.ts';
import type { Flow } from '../flow/flow.ts';
import type { OpOf } from '../flow/ops.ts';
import { openCopy } from '../holder/copies.ts';
import { Donor } from '../holder/donor.ts';
import { Standby } from '../holder/standby.ts';
import { Home } from '../home/home.ts';
import type { Tally } from '../home/counters.ts';

export type Opening = OpOf<'attach' | 'hold' | 'offer'>;

export interface RoleHost {
  /** The sum over the homes that have ended. */
  readonly retired: Tally;
  reconsider(key: string): void;
  usersChanged(): void;
}

/** This broker's part in keeping one queue, as its placement says: home, standby, donor of an old copy, or none. */
export class Role {
  home: Home | undefined;
  donor: Donor | undefined;
  private standby: Standby | undefined;
  private lacked: ReadonlyIdSet | undefined;
  private users: readonly BrokerId[] = [];

  constructor(
    private readonly context: Context,
    readonly record: QueueRecord,
    private readonly host: RoleHost,
  ) {}

  /** Whether, as a standby, it has not fetched the whole backlog. */
  get isBehind(): boolean {
    const copy = this.context.store.copies.get(this.record.key);
    const lacked = this.standby?.lacked ?? this.lacked;
    return copy !== undefined && lacked !== undefined && lacked.without(copy.held, copy.settled).size > 0;
  }

  update(): void {
    const { context, record } = this;
    const { key, placement } = record;
    if (this.standby !== undefined && comparePlacements(this.standby.placement, placement) !== 0)
      this.endStandby();
    if (placement.home !== context.self || placement.epoch !== this.home?.epoch) this.endHome();
    if (placement.home === context.self) {
      this.home ??= new Home(context, record, this.users, () => this.host.usersChanged());
      this.home.update();
    }
    if (this.donor?.isWaiting === false) this.donor = undefined;
    const copy = context.store.copies.get(key);
    if (copy !== undefined && !placement.holders.includes(context.self)) {
      this.donor ??= new Donor(context, record, copy, () => this.host.reconsider(key));
      this.donor.offer();
    }
  }

  /** Takes a flow that was opened under the placement that this broker has too. Returns false for any other. */
  accept(flow: Flow, opening: Opening): boolean {
    if (opening.type === 'hold') {
      const { placement } = this.record;
      if (comparePlacements(opening.placement, placement) !== 0) return false;
      this.endStandby();
      const copy = openCopy(this.context.store, this.record);
      this.standby = new Standby(this.context, copy, placement, flow, this.users);
    } else if (this.home === undefined || opening.epoch !== this.home.epoch) {
      return false;
    } else if (opening.type === 'attach') {
      this.home.attach(flow, opening);
    } else {
      this.home.offered(flow, opening);
    }
    return true;
  }

  /** The copy has lost messages. Holders that start over compare what they have, and fetch what they lack. */
  repair(): void {
    this.home?.contents.replication.restartAll();
    this.endStandby();
  }

  /** The messages have become older. An extension has noted when each is due, so its home starts over. */
  age(): void {
    if (this.home?.extended !== undefined) this.endHome();
    this.host.reconsider(this.record.key);
  }

  stop(): void {
    this.endHome();
    this.endStandby();
    this.donor?.stop();
  }

  private endHome(): void {
    if (this.home === undefined) return;
    this.users = this.home.users();
    this.home.stop();
    this.host.retired.add(this.home.contents.tally);
    this.home = undefined;
  }

  private endStandby(): void {
    if (this.standby === undefined) return;
    this.users = this.standby.users;
    this.lacked = this.standby.lacked ?? this.lacked;
    this.standby.stop();
    this.standby = undefined;
  }
}
