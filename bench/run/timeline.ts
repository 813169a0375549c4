import { messageOf, type Timer } from '../../runtime/index.ts';
import { PERFECT } from '../cluster/index.ts';
import type { Fault, Variant } from '../scenario/index.ts';
import type { Deployment, Machine } from '../targets/index.ts';

/** A fault as it happened. Times count from the run's start. */
export interface InjectedFault {
  readonly title: string;
  readonly kind: Fault['kind'];
  readonly brokers: readonly string[];
  readonly atMs: number;
  /** Null if it lasted to the end. */
  endMs: number | null;
}

/** Injects a variant's faults into a deployment at their times, and undoes them when they end. */
export class Timeline {
  readonly injected: InjectedFault[] = [];
  readonly problems: string[] = [];
  /** The brokers that should not be running. */
  private readonly down = new Set<string>();
  private readonly frozen = new Set<string>();
  /** The faults of links that are in force. A later one overrides an earlier one. */
  private readonly active = new Set<Fault>();
  private readonly timers = new Set<Timer>();
  /** Each broker's latest action. The next one waits for it, so that a restart can't overtake a kill. */
  private readonly busy = new Map<string, Promise<void>>();
  private startMs = 0;

  constructor(
    private readonly variant: Variant,
    private readonly deployment: Deployment,
    private readonly onEvent: (text: string) => void,
    private readonly onRestart: () => Promise<unknown>,
  ) {}

  get hasNoActiveFault(): boolean {
    return this.active.size + this.down.size + this.frozen.size === 0;
  }

  start(startMs: number): void {
    this.startMs = startMs;
    for (const fault of this.variant.faults) this.at(fault.atMs, () => this.inject(fault));
  }

  /** Cancels the faults and ends that are still to come. The faults in force stay. */
  stop(): void {
    for (const timer of this.timers) timer.cancel();
  }

  /** Ends every fault, and lifts the topology's own delay and throttle. */
  async undoFaults(): Promise<void> {
    const { links, conditions } = this.variant.layout;
    if (this.active.size > 0 || Object.keys(conditions).length > 0) {
      for (const [a, b] of links) {
        this.deployment.shape?.(a, b, PERFECT);
        this.deployment.shape?.(b, a, PERFECT);
      }
    }
    this.active.clear();
    for (const broker of this.deployment.machines.keys()) this.revive(broker);
    await Promise.all(this.busy.values());
  }

  /** Adds a problem for each broker that should be running and is not. Called at the end of the run. */
  noteCrashes(): void {
    for (const [broker, machine] of this.deployment.machines)
      if (!this.down.has(broker)) this.expectRunning(broker, machine);
  }

  private expectRunning(broker: string, machine: Machine): void {
    if ('pid' in machine && machine.pid === undefined)
      this.problems.push(`broker ${broker} ended by itself: --verbose shows its log`);
  }

  private at(atMs: number, run: () => void): void {
    if (atMs >= this.variant.durationMs) return;
    const timer = this.deployment.clock.after(this.startMs + atMs - this.deployment.clock.now(), () => {
      this.timers.delete(timer);
      run();
    });
    this.timers.add(timer);
  }

  private inject(fault: Fault): void {
    const { title, kind, brokers, atMs, forMs } = fault;
    const nowMs = (): number => this.deployment.clock.now() - this.startMs;
    const injected: InjectedFault = { title, kind, brokers, atMs: nowMs(), endMs: null };
    this.injected.push(injected);
    for (const broker of brokers) this.hit(broker, kind);
    if (kind === 'flap') this.flap(fault, atMs, true);
    else this.setLinks(fault, true);
    this.onEvent(title);
    this.at(atMs + forMs, () => {
      // A restart also ends the faults that had left its brokers down.
      const isEnded = (each: InjectedFault): boolean =>
        each.brokers.length > 0 && each.brokers.every((name) => brokers.includes(name));
      for (const each of [injected, ...this.injected.filter(isEnded)]) each.endMs ??= nowMs();
      for (const broker of brokers) this.revive(broker);
      this.setLinks(fault, false);
      if (forMs > 0) this.onEvent(`end of ${title}`);
    });
  }

  private flap(fault: Fault, atMs: number, cut: boolean): void {
    const nextMs = atMs + fault.everyMs / 2;
    this.setLinks(fault, cut);
    if (nextMs < fault.atMs + fault.forMs) this.at(nextMs, () => this.flap(fault, nextMs, !cut));
  }

  private setLinks(fault: Fault, inForce: boolean): void {
    if (inForce && fault.ways.length > 0) this.active.add(fault);
    else this.active.delete(fault);
    for (const [from, to] of fault.ways) {
      const here = [...this.active].filter(({ ways }) => ways.some(([a, b]) => a === from && b === to));
      const changes = here.map(({ change }) => change);
      this.deployment.shape?.(
        from,
        to,
        Object.assign({ ...PERFECT }, this.variant.layout.conditions, ...changes),
      );
    }
  }

  private hit(broker: string, kind: Fault['kind']): void {
    if (kind === 'freeze') {
      this.frozen.add(broker);
      return this.act(broker, (machine) => machine.freeze());
    }
    const wasUp = !this.down.has(broker);
    this.down.add(broker);
    this.frozen.delete(broker);
    this.act(broker, async (machine) => {
      // A crash must be noticed now, because the restart at the fault's end would hide it.
      if (wasUp) this.expectRunning(broker, machine);
      if (kind === 'stop') machine.thaw();
      await (kind === 'stop' ? machine.terminate() : machine.kill());
      if (kind === 'wipe') await machine.wipe?.();
    });
  }

  private revive(broker: string): void {
    if (this.frozen.delete(broker)) this.act(broker, (machine) => machine.thaw());
    if (this.down.delete(broker)) this.act(broker, (machine) => machine.start().then(this.onRestart));
  }

  private act(broker: string, work: (machine: Machine) => unknown): void {
    const done = (this.busy.get(broker) ?? Promise.resolve())
      .then(() => work(this.deployment.machines.get(broker) as Machine))
      .then(
        () => undefined,
        (error: unknown) => void this.problems.push(messageOf(error)),
      );
    this.busy.set(broker, done);
  }
}
