import type { BrokerId, Distance } from '../topology/index.ts';
import type { WillHead } from './messages.ts';

/** What sets landmark mode and proposer mode apart. */
export interface Mode {
  /** `landmark`: the watcher decides alone. `proposer`: the watchers propose to an arbitrator. */
  readonly name: WillHead['mode'];
  /** How many concurrent failures it survives. */
  readonly tolerance: number;
  /** Who should keep this broker's will now. Asked whenever the topology has changed. */
  watchers(): readonly BrokerId[];
  /** A distance between two other brokers, if the mode has measured it. */
  measured?(from: BrokerId, to: BrokerId): Distance | undefined;
  stop?(): void;
}
