/** A scenario as it is run: checked, with its defaults filled in. docs/reference/scenarios.md describes the file. */
import type { Conditions, Link } from '../cluster/index.ts';

type Argument = string | number | boolean | readonly Argument[];
export type Arguments = Readonly<Record<string, Argument>>;
/** The deadline that a flow's queue and consume arguments imply, if any. */
export type DeadlineOf = (given: Arguments) => number | undefined;
export type BrokerSettings = Readonly<Record<string, unknown>>;

export interface Flow {
  readonly name: string;
  /** The name of the generator process that runs it. */
  readonly process: string;
  readonly protocol: '0-9-1' | '1.0';
  /** The brokers of its publishers, and of its consumers. */
  readonly from: readonly string[];
  readonly to: readonly string[];
  readonly home: string;
  readonly standby: string | undefined;
  /** An AMQP 1.0 address that exists already. */
  readonly address: string | undefined;
  readonly routing: 'queue' | 'fanout' | 'topic';
  readonly queues: number;
  readonly bindings: number;
  readonly size: number;
  /** Messages a second of each publisher. Infinity: as many as `inFlight` lets through. */
  readonly rate: number;
  readonly inFlight: number;
  readonly backlog: number;
  readonly persistent: boolean;
  readonly confirm: boolean;
  readonly ack: 'each' | 'batch' | 'auto';
  readonly prefetch: number;
  readonly copies: number | undefined;
  readonly rabbitmqQueue: 'classic' | 'quorum';
  readonly queueArguments: Arguments;
  readonly consumeArguments: Arguments;
  readonly deadlineMs: number | undefined;
  readonly stopReadingMs: number | undefined;
  readonly mayLose: boolean;
}

export const BROKER_FAULTS = ['kill', 'stop', 'freeze', 'restart', 'wipe'] as const;
export const LINK_FAULTS = ['cut', 'cut-one-way', 'flap', 'delay', 'throttle'] as const;
export type FaultKind = (typeof BROKER_FAULTS | typeof LINK_FAULTS)[number];

export interface Fault {
  readonly atMs: number;
  readonly kind: FaultKind;
  /** What it is called in reports, such as `kill a`. */
  readonly title: string;
  /** Empty for a fault of links. */
  readonly brokers: readonly string[];
  /** The links that it hits, with one entry for each direction. */
  readonly ways: readonly Link[];
  readonly change: Partial<Conditions>;
  /** Infinity: until the run ends. */
  readonly forMs: number;
  /** A flapping link is down for half of this, and then up. */
  readonly everyMs: number;
}

export interface Layout {
  readonly brokers: readonly string[];
  readonly links: readonly Link[];
  /** Empty unless the shape is `subnets`. */
  readonly subnetOf: ReadonlyMap<string, string>;
  readonly conditions: Partial<Conditions>;
  /** Whether every broker may dial every other. */
  readonly isMesh: boolean;
}

/** All that one run needs: the scenario's own values, with those of one `[[variant]]` laid over them. */
export interface Variant {
  /** Empty if the scenario has no variants. */
  readonly name: string;
  readonly durationMs: number;
  readonly warmUpMs: number;
  /** How long the end of a run waits for a missing message while nothing else arrives. */
  readonly drainMs: number;
  readonly seed: number;
  readonly layout: Layout;
  readonly settings: ReadonlyMap<string, BrokerSettings>;
  readonly flows: readonly Flow[];
  readonly faults: readonly Fault[];
  readonly idleConnections: number;
  readonly churnPerSecond: number;
}

export interface Scenario {
  readonly title: string;
  readonly variants: readonly Variant[];
}

/** Whether links must pass through the proxy. */
export function shapesLinks({ layout, faults }: Variant): boolean {
  return (
    !layout.isMesh || Object.keys(layout.conditions).length > 0 || faults.some(({ ways }) => ways.length > 0)
  );
}
