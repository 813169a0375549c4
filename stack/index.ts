/**
 * Constructs the parts of a broker that do no I/O of their own, in order: the federation, the core with the features'
 * claims, and recovery. `oigy start` runs them on a real store and network, and the simulator on simulated ones.
 */
import {
  type Claims,
  type CoreOptions,
  createCore,
  queueSettingsFor,
  type RunningCore,
  type RunningFederation,
  type Store,
  startFederation,
} from '../broker/index.ts';
import { startLandmark } from '../landmark/index.ts';
import { startProposer } from '../proposer/index.ts';
import type { Demands, Recovery } from '../recovery/index.ts';
import type { Runtime } from '../runtime/index.ts';
import type { Topology } from '../topology/index.ts';

/** A feature's share in these parts. app/feature has the rest of a feature. */
export interface StackPlugin {
  /** What the feature claims in the core: exchange types, kinds of queue, arguments and hooks. */
  readonly claims?: Claims;
  /** Gives the reservations that a recovery must find room for. Only one feature may have any. */
  readonly demands?: (core: RunningCore) => Demands;
}

export interface StackOptions extends Pick<CoreOptions, 'administrator'> {
  readonly runtime: Runtime;
  readonly topology: Topology;
  readonly store: Store;
  readonly plugins: readonly StackPlugin[];
  readonly maxMemoryBytes: number;
  readonly mode: 'proposer' | 'landmark';
  /** In proposer mode, how many brokers watch this one. */
  readonly proposers: number;
  /** Whether brokers recover a failure that its watchers have left undone. Only tests turn it off. */
  readonly backstop: boolean;
}

export interface Stack {
  readonly federation: RunningFederation;
  readonly core: RunningCore;
  readonly recovery: Recovery;
}

/**
 * Runs within one turn of the event loop, so no other broker can reach a part before the rest exist. `onStarted` gets
 * each part as it starts, so that the caller can stop them in reverse, also if a later one throws.
 */
export function startStack(options: StackOptions, onStarted?: (part: { stop(): unknown }) => void): Stack {
  const { runtime, topology, store, plugins, maxMemoryBytes, administrator, proposers, backstop } = options;
  const claims = plugins.flatMap((plugin) => plugin.claims ?? []);
  const base = { runtime, mesh: topology, store };
  const federation = startFederation({ ...base, maxMemoryBytes, settingsOf: queueSettingsFor(claims) });
  onStarted?.(federation);
  const core = createCore({ ...base, federation, claims, administrator });
  onStarted?.(core);
  const demands = plugins.find((plugin) => plugin.demands)?.demands?.(core);
  const agent = { runtime, topology, entities: federation.entities, demands, backstop };
  const recovery =
    options.mode === 'landmark' ? startLandmark(agent) : startProposer({ ...agent, proposers });
  onStarted?.(recovery);
  return { federation, core, recovery };
}
