import type { Run, SimBroker } from './broker.ts';
import type { World } from './world.ts';

/** How long after a fault has ended its brokers may still be finding each other. */
const AFTERMATH_MS = 5000;

interface Trouble {
  ongoing: number;
  endedMs: number;
}

/** The simulator's own account of the faults, from which the checks know what the brokers could have done. */
export class FaultHistory {
  /** When a fault last began or ended. */
  lastChangeMs = -Infinity;
  /** How many disks have been destroyed, or put back to an earlier state. */
  disksLost = 0;
  /** When each broker's alarm was last seen to be on. */
  private readonly alarmedUntilMs = new Map<SimBroker, number>();
  private readonly troubles = new Map<string, Trouble>();

  constructor(private readonly world: World) {
    for (const broker of world.brokers) broker.started.on((run) => this.watchAlarm(run));
  }

  get isCalm(): boolean {
    return this.lastChangeMs === -Infinity;
  }

  change(): void {
    this.lastChangeMs = this.world.nowMs;
  }

  /** Notes a fault of a broker, or of the link between two. Returns the function that ends it. */
  begin(broker: SimBroker, other = broker): () => void {
    const trouble = this.troubleOf(broker, other);
    trouble.ongoing++;
    this.change();
    return () => {
      trouble.ongoing--;
      trouble.endedMs = this.world.nowMs;
      this.change();
    };
  }

  isTroubled(broker: SimBroker, other = broker): boolean {
    return this.troubleOf(broker, other).ongoing > 0;
  }

  /** Whether the broker has had an alarm since then. Such a broker counts as not answering. */
  wasAlarmed(broker: SimBroker, sinceMs: number): boolean {
    return (this.alarmedUntilMs.get(broker) ?? -Infinity) >= sinceMs;
  }

  /** The brokers that have certainly answered this one all the time since then, itself among them. */
  company(broker: SimBroker, sinceMs: number): SimBroker[] {
    const isSound = (a: SimBroker, b: SimBroker): boolean => {
      const { ongoing, endedMs } = this.troubleOf(a, b);
      const calmFromMs = sinceMs - AFTERMATH_MS;
      return ongoing === 0 && endedMs < calmFromMs && !(a === b && this.wasAlarmed(a, calmFromMs));
    };
    const company = new Set([broker]);
    if (!isSound(broker, broker)) return [broker];
    for (const inside of company) {
      for (const other of this.world.brokers) {
        if (this.world.areAdjacent(inside, other) && isSound(other, other) && isSound(inside, other))
          company.add(other);
      }
    }
    return Array.from(company);
  }

  private watchAlarm({ broker, alarm, process }: Run): void {
    const note = (isOn: boolean): void => {
      this.world.note(`${broker.name}: the alarm is ${isOn ? 'on' : 'over'}`);
      this.alarmedUntilMs.set(broker, isOn ? Infinity : this.world.nowMs);
      this.change();
    };
    alarm.changed.on(() => note(alarm.isOn));
    process.killed.on(() => alarm.isOn && note(false));
  }

  private troubleOf(a: SimBroker, b: SimBroker): Trouble {
    const key = a.name < b.name ? `${a.name} ${b.name}` : `${b.name} ${a.name}`;
    const trouble = this.troubles.get(key) ?? { ongoing: 0, endedMs: -Infinity };
    this.troubles.set(key, trouble);
    return trouble;
  }
}
