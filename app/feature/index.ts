/**
 * How a feature plugs into oigy. Each folder in features/ exports one `Feature`, and features/index.ts lists them.
 * Nothing else in the source names a feature. The build also looks in each folder for a console view, `view.tsx`, and
 * for a client library, `client/index.ts`.
 */
import type { Benchmarks } from '../../bench/index.ts';
import type { StackPlugin } from '../../stack/index.ts';
import type { FeatureCommands } from '../cli/declare/index.ts';
import type { ApiExtension, Parts } from '../http/api/index.ts';

/** Every command loads the list of features, so a feature's index.ts must import the broker only through `load`. */
export interface Feature {
  /** The name of its folder. */
  readonly name: string;
  /** Loads the feature's part in a broker. It is called at each start of one. */
  load(): Promise<Plugin>;
  /** Declares its commands of the command line. */
  readonly commands?: FeatureCommands;
  /** Loads what it adds to `oigy bench`. */
  benchmarks?(): Promise<Benchmarks>;
}

/** A feature's part in a broker. By convention, it is exported by the feature's plugin.ts. */
export interface Plugin extends StackPlugin {
  /** Called once the rest of the broker runs, just before the HTTP API opens. The simulator doesn't call it. */
  start?(parts: Parts): RunningFeature;
}

export interface RunningFeature extends ApiExtension {
  /** Called when the broker closes, before the parts that `start` got are stopped. */
  stop?(): void | Promise<void>;
}
