import type { Run, SimBroker } from './broker.ts';
import type { World } from './world.ts';

/** How long after a fault has ended its brokers may still be finding each other. */
const RECONNECT_MS = 5000;
/** An idle link between sites is probed so seldom that it may be dead for this long before a standby takes over. */
const FAR_RECONNECT_MS = 60_000;

interface FaultState {
  ongoing: number;
  endedMs: number;
}

/** Records which brokers and links had faults, and when. The checks use it to tell what a broker could have done. */
export class FaultHistory {
  /** When a fault last began or ended. */
  lastChangeMs = -Infinity;
  /** How many disks have been destroyed, or put back to an earlier state. */
  disksLost = 0;
  /** When each broker's alarm was last seen to be on. */
  private readonly alarmedUntilMs = new Map<SimBroker, number>();
  private readonly states = new Map<string, FaultState>();

  constructor(private readonly world: World) {
    for (const broker of world.brokers) broker.started.on((run) => this.watchAlarm(run));
  }

  get hasHadNoFault(): boolean {
    return this.lastChangeMs === -Infinity;
  }

  change(): void {
    this.lastChangeMs = this.world.nowMs;
  }

  /** Notes a fault of a broker, or of the link between two. Returns the function that ends it. */
  begin(broker: SimBroker, other = broker): () => void {
    const state = this.stateOf(broker, other);
    state.ongoing++;
    this.change();
    return () => {
      state.ongoing--;
      state.endedMs = this.world.nowMs;
      this.change();
    };
  }

  hasFault(broker: SimBroker, other = broker): boolean {
    return this.stateOf(broker, other).ongoing > 0;
  }

  /** Whether the broker has had an alarm since then. Such a broker counts as not answering. */
  wasAlarmed(broker: SimBroker, sinceMs: number): boolean {
    return (this.alarmedUntilMs.get(broker) ?? -Infinity) >= sinceMs;
  }

  /**
   * The brokers that this one could certainly reach all the time since `sinceMs`, directly or not. It includes itself.
   */
  reachableSince(broker: SimBroker, sinceMs: number): SimBroker[] {
    const isHealthy = (a: SimBroker, b: SimBroker): boolean => {
      const { ongoing, endedMs } = this.stateOf(a, b);
      const calmFromMs = sinceMs - RECONNECT_MS;
      return ongoing === 0 && endedMs < calmFromMs && !(a === b && this.wasAlarmed(a, calmFromMs));
    };
    const isCalm = this.lastChangeMs < sinceMs - FAR_RECONNECT_MS;
    const reached = new Set([broker]);
    if (!isHealthy(broker, broker)) return [broker];
    for (const inside of reached) {
      for (const other of this.world.brokers) {
        if (other.site !== broker.site && !isCalm) continue;
        if (this.world.areAdjacent(inside, other) && isHealthy(other, other) && isHealthy(inside, other))
          reached.add(other);
      }
    }
    return Array.from(reached);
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

  private stateOf(a: SimBroker, b: SimBroker): FaultState {
    const key = a.name < b.name ? `${a.name} ${b.name}` : `${b.name} ${a.name}`;
    const state = this.states.get(key) ?? { ongoing: 0, endedMs: -Infinity };
    this.states.set(key, state);
    return state;
  }
}
