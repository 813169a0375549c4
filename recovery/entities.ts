import type { Signal } from '../runtime/index.ts';
import type { BrokerId } from '../topology/index.ts';

/** Something with a home. Recovery moves it without knowing what it is. */
export interface Entity {
  readonly key: string;
  /** For people, such as `queue alerts`. */
  readonly label: string;
  /** Rises with each change of home. */
  readonly epoch: number;
  readonly home: BrokerId;
  /** The brokers that have its data, the home first. */
  readonly holders: readonly BrokerId[];
  /** The brokers whose clients use it. Only its home knows them: elsewhere the list is empty. */
  readonly users: readonly BrokerId[];
}

export interface Move {
  readonly key: string;
  /** The epoch that the move ends. If the entity has moved since, the move is void. */
  readonly epoch: number;
  readonly to: BrokerId;
}

/** All that recovery knows of the broker. */
export interface Entities {
  /** The entities that this broker believes to be homed there. */
  homedAt(broker: BrokerId): Entity[];
  find(key: string): Entity | undefined;
  /** How many entities are homed there. */
  load(broker: BrokerId): number;
  /** The entities that a client here is waiting for because their home is unreachable. */
  needed(): Entity[];
  /** Issues the new placements and spreads them. */
  rehome(moves: readonly Move[]): void;
  /** An entity came, went or moved, its holders or users changed, or one is newly needed. Once a turn. */
  readonly changed: Signal;
}
