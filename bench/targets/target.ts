/** A `Target` is a kind of broker to measure. It starts a `Deployment` for each run. */
import type { Clock } from '../../runtime/index.ts';
import type { Conditions } from '../cluster/index.ts';
import type { Generator, Route } from '../generator/index.ts';
import type { Flow, Variant } from '../scenario/index.ts';
import type { TimedRecovery } from '../sim/index.ts';

/** What a broker still keeps of deleted entities and settled messages. Long runs check that it stays level. */
export interface GarbageCounts {
  readonly tombstones: number;
  readonly settledRanges: number;
}

/** One broker of a deployment, as the timeline of faults and the resource meters see it. */
export interface Machine {
  readonly pid?: number | undefined;
  readonly directory?: string;
  readonly startUpMs?: number;
  start(): Promise<void>;
  kill(): Promise<void>;
  terminate(): Promise<unknown>;
  freeze(): void;
  thaw(): void;
  /** Empties its disk while it is down. */
  wipe?(): Promise<void>;
  /** Rejects if it doesn't answer. */
  garbageCounts?(): Promise<GarbageCounts>;
}

/** A target's brokers, started for one run. */
export interface Deployment {
  readonly clock: Clock;
  /** Empty if the brokers aren't the benchmark's own. */
  readonly machines: ReadonlyMap<string, Machine>;
  readonly recoveries: readonly TimedRecovery[];
  /** Only oigy's own brokers are held to its promises about surviving clients and redelivery flags. */
  readonly isOigy: boolean;
  urls(): Map<string, string>;
  declare(flow: Flow): Promise<Route>;
  /** Makes a load generator, which ends with the deployment. */
  generator(): Generator;
  /** Sets all the conditions of one direction of a link. */
  shape?(from: string, to: string, conditions: Conditions): void;
  /** The largest reservation on any link, overhead included. Best-effort flows are measured against the rest. */
  reservedBytesPerSecond?(): Promise<number>;
  /** The bytes that a broker has sent to others so far, where they are counted. */
  sentBytes?(broker: string): number;
  /** In the simulator, runs virtual time until the work is done. */
  drive?<Result>(work: Promise<Result>): Promise<Result>;
  close(): Promise<void>;
}

export interface Target {
  readonly name: string;
  /** Why it can't run this variant, if it can't. */
  whyUnsupported(variant: Variant): string | undefined;
  start(variant: Variant): Promise<Deployment>;
}
