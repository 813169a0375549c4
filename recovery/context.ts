import type { Runtime } from '../runtime/index.ts';
import type { BrokerId, Suspicion, Topology } from '../topology/index.ts';
import type { Courier } from './messenger.ts';
import type { Entities } from './entities.ts';
import type { Journal } from './journal.ts';
import type { Mode } from './mode.ts';
import type { Demands } from './plan/packing.ts';
import type { WillKeeper } from './will/will-keeper.ts';

/** This broker's own link to another failed. */
export interface Sighting extends Suspicion {
  readonly atMs: number;
}

/** What the work on a failure needs of its broker. */
export interface Context {
  readonly runtime: Runtime;
  readonly topology: Topology;
  readonly entities: Entities;
  readonly demands: Demands | undefined;
  readonly mode: Mode;
  readonly backstop: boolean;
  readonly wills: WillKeeper;
  readonly courier: Courier;
  readonly journal: Journal;
  /** Whether this broker lost a link of its own to that one when it became unreachable. */
  sawFail(id: BrokerId): boolean;
  /** Takes on the recovery of an arbitrator that is gone. */
  adopt(id: BrokerId): void;
  /** Asks for another look at every failure, in the next turn. */
  wake(): void;
}
