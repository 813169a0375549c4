import { messageOf, type Timer } from '../../runtime/index.ts';
import { PERFECT } from '../cluster/wire.ts';
import type { Fault, Variant } from '../scenario/scenario.ts';
import type { Machine, Stage } from '../targets/target.ts';

/** A fault as it happened. Times count from the run's start. */
export interface Struck {
  readonly title: string;
  readonly kind: Fault['kind'];
  readonly brokers: readonly string[];
  readonly atMs: number;
  /** Null if it lasted to the end. */
  endMs: number | null;
}

/** Strikes a variant's faults at their times, and undoes them. */
export class Timeline {
  readonly struck: Struck[] = [];
  readonly problems: string[] = [];
  /** The brokers that should not be running. */
  private readonly down = new Set<string>();
  private readonly frozen = new Set<string>();
  /** The faults of links that are in force. A later one overrides an earlier one. */
  private readonly active = new Set<Fault>();
  private readonly timers = new Set<Timer>();
  /** What is done to one broker is done in order. */
  private readonly busy = new Map<string, Promise<void>>();
  private startMs = 0;

  constructor(
    private readonly variant: Variant,
    private readonly stage: Stage,
    private readonly onEvent: (text: string) => void,
    private readonly onRestart: () => Promise<unknown>,
  ) {}

  get isCalm(): boolean {
    return this.active.size + this.down.size + this.frozen.size === 0;
  }

  start(startMs: number): void {
    this.startMs = startMs;
    for (const fault of this.variant.faults) this.at(fault.atMs, () => this.strike(fault));
  }

  /** Faults stay as they are. */
  stop(): void {
    for (const timer of this.timers) timer.cancel();
  }

  /** Ends every fault, and lifts the topology's own delay and throttle. */
  async mend(): Promise<void> {
    const { links, conditions } = this.variant.layout;
    if (this.active.size > 0 || Object.keys(conditions).length > 0) {
      for (const [a, b] of links) {
        this.stage.shape?.(a, b, PERFECT);
        this.stage.shape?.(b, a, PERFECT);
      }
    }
    this.active.clear();
    for (const broker of this.stage.machines.keys()) this.revive(broker);
    await Promise.all(this.busy.values());
  }

  /** For the end of the run. */
  noteCrashes(): void {
    for (const [broker, machine] of this.stage.machines)
      if (!this.down.has(broker)) this.expectRunning(broker, machine);
  }

  private expectRunning(broker: string, machine: Machine): void {
    if ('pid' in machine && machine.pid === undefined)
      this.problems.push(`broker ${broker} ended by itself: --verbose shows its log`);
  }

  private at(atMs: number, run: () => void): void {
    if (atMs >= this.variant.durationMs) return;
    const timer = this.stage.clock.after(this.startMs + atMs - this.stage.clock.now(), () => {
      this.timers.delete(timer);
      run();
    });
    this.timers.add(timer);
  }

  private strike(fault: Fault): void {
    const { title, kind, brokers, atMs, forMs } = fault;
    const nowMs = (): number => this.stage.clock.now() - this.startMs;
    const struck: Struck = { title, kind, brokers, atMs: nowMs(), endMs: null };
    this.struck.push(struck);
    for (const broker of brokers) this.hit(broker, kind);
    if (kind === 'flap') this.flap(fault, atMs, true);
    else this.setLinks(fault, true);
    this.onEvent(title);
    this.at(atMs + forMs, () => {
      // A restart also ends the faults that had left its brokers down.
      const isEnded = (each: Struck): boolean =>
        each.brokers.length > 0 && each.brokers.every((name) => brokers.includes(name));
      for (const each of [struck, ...this.struck.filter(isEnded)]) each.endMs ??= nowMs();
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
      this.stage.shape?.(from, to, Object.assign({ ...PERFECT }, this.variant.layout.conditions, ...changes));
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
      // The start at the fault's end would hide it.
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
      .then(() => work(this.stage.machines.get(broker) as Machine))
      .then(
        () => undefined,
        (error: unknown) => void this.problems.push(messageOf(error)),
      );
    this.busy.set(broker, done);
  }
}
