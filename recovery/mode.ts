import type { BrokerId, Distance } from '../topology/index.ts';
import type { WillHead } from './messages.ts';

/** What landmark/ and proposer/ each supply to a `RecoveryAgent`: all that differs between the two modes. */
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
