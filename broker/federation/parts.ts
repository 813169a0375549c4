import type { Log, Random, Signal } from '../../runtime/index.ts';
import type { BrokerId, Mesh } from '../../topology/index.ts';
import type { Store } from '../store/index.ts';
import type { QueueRules } from './api.ts';
import type { SharedCatalog } from './catalog/index.ts';
import type { QueueDefinition, QueueSettings } from './definitions.ts';
import type { BacklogGaps, DiskGate, Homing, Outboxes, Placer, Resources } from './placement/index.ts';
import type { Flows } from './flow/index.ts';
import type { TaskScheduler } from './scheduler.ts';

/** The things of which a broker's federation has one each. start.ts constructs them. */
interface Singletons {
  readonly self: BrokerId;
  readonly mesh: Mesh;
  readonly store: Store;
  readonly catalog: SharedCatalog;
  readonly flows: Flows;
  readonly placer: Placer;
  readonly homing: Homing;
  readonly outboxes: Outboxes;
  readonly gaps: BacklogGaps;
  readonly resources: Resources;
  readonly gate: DiskGate;
  readonly scheduler: TaskScheduler;
  readonly random: Random;
  readonly log: Log;
  /** The share of their full size that windows have on this broker. It follows from the memory limit. */
  readonly windowShare: number;
  readonly settingsOf: (definition: QueueDefinition) => QueueSettings;
  readonly rules: QueueRules;
  /** Emit a queue's key to have this broker's role and proxy for that queue brought up to date, later in the turn. */
  readonly recheck: Signal<string>;
}

/** A class names the singletons that it and the objects that it creates use, and can reach no others. */
export type Needs<Names extends keyof Singletons> = Pick<Singletons, Names>;
