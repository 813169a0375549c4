import type { Log, Random } from '../../runtime/index.ts';
import type { BrokerId, Mesh } from '../../topology/index.ts';
import type { Store } from '../store/index.ts';
import type { QueueRules } from './api.ts';
import type { SharedCatalog } from './catalog/catalog.ts';
import type { QueueDefinition, QueueSettings } from './definitions.ts';
import type { DiskGate } from './placement/disk-gate.ts';
import type { Flows } from './flow/flows.ts';
import type { Placer } from './placement/placer.ts';
import type { Resources } from './placement/resources.ts';
import type { Scheduler } from './scheduler.ts';

/** What the roles of a queue on this broker have in common. */
export interface Context {
  readonly self: BrokerId;
  readonly mesh: Mesh;
  readonly store: Store;
  readonly catalog: SharedCatalog;
  readonly flows: Flows;
  readonly placer: Placer;
  readonly turns: Scheduler;
  readonly random: Random;
  readonly log: Log;
  /** The share of their full size that windows have on this broker, from its memory limit. */
  readonly windowShare: number;
  readonly settingsOf: (definition: QueueDefinition) => QueueSettings;
  /** Undefined until the core has started. */
  readonly rules: () => QueueRules | undefined;
  readonly resources: Resources;
  readonly gate: DiskGate;
  /** Has this broker's part in the queue with this key looked at again, later in the turn. */
  readonly reconsider: (key: string) => void;
  /** Whether this broker's copy of that queue, of which it is no holder, has been offered to the home. */
  readonly isOffered: (key: string) => boolean;
}

/** How long to wait before opening a flow again that closed although its peer is reachable. */
export const RETRY_MS = 25;

/** For this long, messages are kept for the subscribers of a broker that is out of reach. It may only be cut off. */
export const MAY_BE_ALIVE_MS = 24 * 60 * 60 * 1000;
