/** What a scenario runs against: oigy's brokers, RabbitMQ's, somebody's URL, or the simulator. */
import type { RecoveryRecord } from '../../recovery/index.ts';
import type { Clock } from '../../runtime/index.ts';
import type { Conditions } from '../cluster/wire.ts';
import type { Route } from '../generator/driver.ts';
import type { Generator } from '../generator/generator.ts';
import type { Flow, Variant } from '../scenario/scenario.ts';

/** What a broker keeps of things that are gone. */
export interface Remains {
  readonly tombstones: number;
  readonly settledRanges: number;
}

/** One broker, as faults and meters reach it. */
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
  remains?(): Promise<Remains>;
}

export interface Recovered {
  /** When it ended, on the stage's clock. */
  readonly endMs: number;
  readonly record: RecoveryRecord;
}

/** A target that is up for one run. */
export interface Stage {
  readonly clock: Clock;
  /** Empty if the brokers aren't the benchmark's own. */
  readonly machines: ReadonlyMap<string, Machine>;
  readonly recoveries: readonly Recovered[];
  /** Only oigy's own brokers are held to its promises about surviving clients and redelivery flags. */
  readonly isOigy: boolean;
  urls(): Map<string, string>;
  declare(flow: Flow): Promise<Route>;
  /** It ends with the stage. */
  generator(): Generator;
  /** Sets all the conditions of one direction of a link. */
  shape?(from: string, to: string, conditions: Conditions): void;
  /** What subscriptions have reserved of the link that has most reserved, with their overhead. */
  reservedBytesPerSecond?(): Promise<number>;
  /** The bytes that a broker has sent to others so far, where they are counted. */
  sentBytes?(broker: string): number;
  /** Lets time pass until the work is done, where it doesn't by itself. */
  drive?<Result>(work: Promise<Result>): Promise<Result>;
  close(): Promise<void>;
}

export interface Target {
  readonly name: string;
  /** Why it can't run this variant, if it can't. */
  objection(variant: Variant): string | undefined;
  start(variant: Variant): Promise<Stage>;
}
