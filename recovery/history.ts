import { type Clock, Signal } from '../runtime/index.ts';
import type { BrokerId, Mesh } from '../topology/index.ts';
import type { Messenger } from './messenger.ts';
import type { RecoveryRecord } from './record.ts';

const MOST_RECORDS = 100;

interface Entry {
  readonly record: RecoveryRecord;
  /** When the recovery ended, on this broker's clock. Clocks differ, so a record is sent with its age. */
  readonly atMs: number;
  readonly own: boolean;
}

/** The records of a site's latest recoveries, for operators. The broker that carried one out tells the others there. */
export class RecoveryHistory {
  readonly recorded = new Signal<RecoveryRecord>();
  private entries: Entry[] = [];

  constructor(
    private readonly clock: Clock,
    private readonly mesh: Mesh,
    private readonly messenger: Messenger,
  ) {
    messenger.received.on(({ from, message }) => {
      if (message.type === 'record') {
        this.keep({ record: message.record, atMs: clock.now() - message.ageMs, own: false });
      } else if (message.type === 'offerRecords') {
        const ids = message.ids.filter((id) => !this.has(id));
        if (ids.length > 0) messenger.send(from, { type: 'askRecords', ids });
      } else if (message.type === 'askRecords') {
        for (const entry of this.entries) if (message.ids.includes(entry.record.id)) this.tell(from, entry);
      }
    });
  }

  /** The oldest first. */
  records(): RecoveryRecord[] {
    return this.entries.map((entry) => entry.record);
  }

  ageOf(id: string): number | undefined {
    const entry = this.entries.find(({ record }) => record.id === id);
    return entry && this.clock.now() - entry.atMs;
  }

  publish(record: RecoveryRecord): void {
    const entry = { record, atMs: this.clock.now(), own: true };
    this.keep(entry);
    for (const { id } of this.mesh.members()) {
      if (id !== this.mesh.self.id && this.mesh.reachable(id) && !this.mesh.isFar(id)) this.tell(id, entry);
    }
    this.recorded.emit(record);
  }

  /** Lets a broker that was away catch up. */
  offerTo(broker: BrokerId): void {
    const ids = this.entries.filter((entry) => entry.own).map((entry) => entry.record.id);
    if (ids.length > 0 && !this.mesh.isFar(broker))
      this.messenger.send(broker, { type: 'offerRecords', ids });
  }

  private has(id: string): boolean {
    return this.entries.some((entry) => entry.record.id === id);
  }

  private keep(entry: Entry): void {
    if (this.has(entry.record.id)) return;
    this.entries = [...this.entries, entry].sort((a, b) => a.atMs - b.atMs).slice(-MOST_RECORDS);
  }

  private tell(broker: BrokerId, { record, atMs }: Entry): void {
    this.messenger.send(broker, { type: 'record', record, ageMs: this.clock.now() - atMs });
  }
}
