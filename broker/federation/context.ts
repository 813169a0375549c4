import type { Log, Random } from '../../runtime/index.ts';
import type { BrokerId, Mesh } from '../../topology/index.ts';
import type { Copy, Store } from '../store/index.ts';
import type { QueueRules } from './api.ts';
import type { SharedCatalog } from './catalog/catalog.ts';
import type { QueueDefinition, QueueSettings } from './definitions.ts';
import type { Flows } from './flow/flows.ts';
import type { Placer } from './placer.ts';
import type { Turns } from './turns.ts';

/** What the roles of a queue on this broker have in common. */
export interface Context {
  readonly self: BrokerId;
  readonly mesh: Mesh;
  readonly store: Store;
  readonly catalog: SharedCatalog;
  readonly flows: Flows;
  readonly placer: Placer;
  readonly turns: Turns;
  readonly random: Random;
  readonly log: Log;
  /** The share of their full size that windows have on this broker, from its memory limit. */
  readonly windowShare: number;
  readonly settingsOf: (definition: QueueDefinition) => QueueSettings;
  /** Undefined until the core has started. */
  readonly rules: () => QueueRules | undefined;
  /** Calls back at once, or when the store has caught up with its writes and no alarm is on. An urgent `copy` needn't wait for others' writes. */
  readonly whenDiskHasRoom: (resume: () => void, copy?: Copy) => void;
}

/** How long to wait before opening a flow again that closed although its peer is reachable. */
export const RETRY_MS = 25;
