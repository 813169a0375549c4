import type { RunningCore, RunningFederation } from '../../broker/index.ts';
import type { Recovery } from '../../recovery/index.ts';
import type { Topology } from '../../topology/index.ts';
import type { Operator } from '../operator/index.ts';

export interface HandOver {
  /** Whether a running broker was there to take entities. */
  readonly hasTaker: boolean;
  /** How many entities are still homed here. */
  readonly left: number;
}

/** What the routes show and act on. */
export interface Parts {
  readonly topology: Topology;
  readonly federation: RunningFederation;
  readonly core: RunningCore;
  readonly recovery: Recovery;
  readonly operator: Operator;
  readonly handOver: (withinMs: number) => Promise<HandOver>;
}
