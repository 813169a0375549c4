import type { Qos, RunningCore, RunningFederation } from '../../../broker/index.ts';
import type { Recovery } from '../../../recovery/index.ts';
import type { BrokerId, Member, Topology } from '../../../topology/index.ts';
import type { Operator } from '../../operator/index.ts';

export interface HandOver {
  /** Whether a running broker was there to take entities. */
  readonly hasTaker: boolean;
  /** How many entities are still homed here. */
  readonly left: number;
}

export interface KeyDesk {
  /** Members and forgotten brokers. */
  known(): readonly Member[];
  /** Returns the token. */
  invite(validMs: number): string;
  /** Resolves with the members that have the new key, and those that get it when they are back. */
  rotate(shutOut: readonly BrokerId[]): Promise<{ told: Member[]; away: Member[] }>;
}

/** What the routes show and act on. */
export interface Parts {
  readonly topology: Topology;
  readonly federation: RunningFederation;
  readonly core: RunningCore;
  readonly qos: Qos;
  readonly recovery: Recovery;
  readonly operator: Operator;
  readonly keys: KeyDesk;
  readonly handOver: (withinMs: number) => Promise<HandOver>;
}
