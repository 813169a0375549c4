/**
 * The trials of `oigy bench modes`: one simulated federation in one mode of recovery, with one failure after another.
 */
import { sum } from '../report/index.ts';
import {
  addressOf,
  type BrokerPlan,
  LAN_LINK,
  declare,
  QUEUES,
  type Run,
  type SimBroker,
  VHOST,
  World,
} from '../sim/index.ts';

const SUBNET_BROKERS = 25;
const BACKBONE_LINK = { ...LAN_LINK, delayMs: 10 };
const APART_MS = 7000;
const SETTLING_MS = 8000;
/** Brokers ping less often from 10 s after their last traffic. This and the settling time outlast that. */
const QUIETING_MS = 6000;
const IDLE_MS = 4200;
/** Time for a will to reach its watchers. */
const WILL_MS = 1500;
const TIMEOUT_MS = 4000;
/** Traffic is counted for this long after a failure. */
const TRAFFIC_MS = 1500;

export type Mode = Pick<BrokerPlan, 'mode' | 'proposers'>;

export interface Trial {
  /** Whether every queue of the failed brokers got a new home. */
  readonly recovered: boolean;
  /** From the failure until the recovery that succeeded began, for the first broker that was recovered. */
  readonly detectionMs: number | null;
  /** Until the survivors in each failed broker's subnet knew the new homes of its queues. */
  readonly recoveryMs: number | null;
  /** What all brokers sent after the failure, beyond what they send when idle. */
  readonly extraBytes: number;
}

export class TrialFederation {
  /** What each broker sends in a second while nothing happens. */
  idleBytesPerSecond: number[] = [];
  private readonly world: World;
  private queues = 0;

  constructor(brokers: number, mode: Mode, seed: number, plugins: BrokerPlan['plugins']) {
    const subnetOf = (index: number): number => Math.floor(index / SUBNET_BROKERS);
    // Each broker joins the first of its subnet, which itself joins the first of all.
    const gateOf = (index: number): number =>
      index % SUBNET_BROKERS === 0 ? 0 : SUBNET_BROKERS * subnetOf(index);
    const each = (index: number): Partial<BrokerPlan> => ({
      subnet: `s${subnetOf(index)}`,
      join: index === 0 ? [] : [addressOf(`b${gateOf(index)}`)],
    });
    // The backstop would recover what the mode doesn't, and hide the difference.
    this.world = new World(seed, { brokers, ...mode, backstop: false, plugins, each });
    const subnets = new Map(this.world.brokers.map(({ id, plan }) => [id, plan.subnet]));
    this.world.network.quality = (a, b) => (subnets.get(a) === subnets.get(b) ? LAN_LINK : BACKBONE_LINK);
  }

  async form(): Promise<void> {
    const { world } = this;
    // The subnets first settle separately, which takes far less computing than all brokers joining at once.
    for (const { id } of world.brokers.slice(SUBNET_BROKERS)) world.network.refuse(id, 'b0');
    for (const broker of world.brokers) broker.start();
    await world.scheduler.run(APART_MS);
    world.network.healAll();
    await world.form();
    await world.scheduler.run(SETTLING_MS + QUIETING_MS);
    const before = this.sent();
    await world.scheduler.run(IDLE_MS);
    this.idleBytesPerSecond = this.sent().map(
      (bytes, at) => ((bytes - (before[at] as number)) * 1000) / IDLE_MS,
    );
  }

  /** Cuts the power of `count` brokers at once: one at random, and then its watchers, which is the hardest case. */
  async fail(count: number): Promise<Trial> {
    const { world } = this;
    const victims = await this.pickVictims(count);
    const names = victims.map(({ run }) => {
      const copies = { copies: count + 1, arguments: { 'x-copies': count + 1 } };
      return declare(run as Run, { ...QUEUES.jobs, ...copies, name: `queue-${this.queues++}` }).definition
        .name;
    });
    await world.scheduler.run(WILL_MS + world.between(0, 1000));

    const [fromMs, sentBefore] = [world.nowMs, sum(this.sent())];
    world.recoveries.length = 0;
    for (const victim of victims) {
      world.network.isolate(victim.id);
      victim.kill();
    }
    const knows = ({ federation, broker }: Run, name: string, at: number): boolean => {
      if (broker.plan.subnet !== victims[at]?.plan.subnet) return true;
      const home = federation.catalog.queues.get(VHOST, name)?.placement.holders[0];
      return !victims.some(({ id }) => id === home);
    };
    let recoveryMs: number | null = null;
    let extraBytes = 0;
    for (let atMs = 1; atMs <= (recoveryMs === null ? TIMEOUT_MS : TRAFFIC_MS); atMs++) {
      await world.scheduler.run(1);
      if (recoveryMs === null && world.runs.every((run) => names.every((name, at) => knows(run, name, at))))
        recoveryMs = atMs;
      if (atMs === TRAFFIC_MS)
        extraBytes = sum(this.sent()) - sentBefore - (sum(this.idleBytesPerSecond) * atMs) / 1000;
    }
    const first = world.recoveries.find(({ record }) => record.move_count > 0);
    const { detection = 0, wait = 0 } = first?.record.phases_ms ?? {};
    const detectionMs =
      first === undefined ? null : first.endMs - first.record.total_ms + detection + wait - fromMs;
    return { recovered: recoveryMs !== null, detectionMs, recoveryMs, extraBytes };
  }

  /** Restarts the failed brokers, but only once they are a tenth of all, as that takes more computing than a trial. */
  async undoFaults(): Promise<void> {
    if (this.world.runs.length > 0.9 * this.world.brokers.length) return;
    this.world.network.healAll();
    await this.world.form();
    await this.world.scheduler.run(SETTLING_MS / 2);
  }

  private async pickVictims(count: number): Promise<SimBroker[]> {
    const { world } = this;
    const live = world.runs.map(({ broker }) => broker);
    const first = world.pick(world.runs);
    const victims = new Set([first.broker]);
    const watches = count > 1 ? await world.scheduler.finish(first.recovery.watches()) : undefined;
    for (const victim of victims) {
      const watchers = live.filter(({ id }) => watches?.get(victim.id)?.watchers.includes(id));
      for (const watcher of watchers) if (victims.size < count) victims.add(watcher);
    }
    while (victims.size < count) victims.add(world.pick(live));
    return [...victims];
  }

  private sent(): number[] {
    return this.world.brokers.map(({ id }) => this.world.network.traffic(id).sentBytes);
  }
}
