import type { Signal } from '../runtime/index.ts';
import type { BrokerId } from '../topology/index.ts';

/** Anything that has a home broker, such as a queue or an exchange. Recovery moves it without knowing what it is. */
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
  readonly clientBrokers: readonly BrokerId[];
}

/** An entity as a plan sees it. Its label is made only for the record. */
export type Claimed = Omit<Entity, 'label'>;

export interface Move {
  readonly key: string;
  /** The epoch that the move ends. If the entity has moved since, the move is void. */
  readonly epoch: number;
  readonly to: BrokerId;
  /** Whether it has clients. Those entities move first. */
  readonly isUsed: boolean;
}

/** Recovery's whole view of the broker. The federation implements it. */
export interface Entities {
  /** The entities that this broker believes to be homed there. */
  homedAt(broker: BrokerId): Entity[];
  find(key: string): Entity | undefined;
  /** How many entities are homed there. */
  load(broker: BrokerId): number;
  /** The entities that a client here is waiting for because their home is unreachable. */
  needed(): Entity[];
  /** Issues the new placements and spreads them. Many take several turns of the event loop. */
  rehome(moves: readonly Move[]): void;
  /** Whether some of those are still to be issued. */
  readonly isMoving: boolean;
  /** Fires at most once a turn when an entity came, went, moved, changed holders or client brokers, or is newly needed. */
  readonly changed: Signal;
}
