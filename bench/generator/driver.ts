/** What a flow needs of a protocol. The simulator has a driver too. */
import type { Bodies } from '../load/bodies.ts';
import type { Flow } from '../scenario/scenario.ts';

/** Where a flow's messages go. Message n has the routing key at n modulo their number. */
export interface Route {
  readonly exchange: string;
  readonly keys: readonly string[];
  readonly queues: readonly string[];
}

export interface Sending {
  readonly flow: Flow;
  readonly route: Route;
  readonly bodies: Bodies;
  /** The range may hold messages that were answered before. */
  answered(first: number, last: number, accepted: boolean): void;
  /** There may be room again. */
  wake(): void;
  dropped(reason: string): void;
}

export interface Sender {
  /** How many messages the socket and the broker's credit allow now. */
  room(): number;
  /** Numbers follow on from those of the last call. */
  send(first: number, count: number): void;
  close(): Promise<void>;
}

export interface Receiving {
  readonly flow: Flow;
  readonly route: Route;
  /** Called before the messages of one read. */
  begin(): void;
  /** The bytes are valid only during the call. `queue` is a place in the route's list. */
  message(queue: number, buffer: Buffer, start: number, end: number, redelivered: boolean): void;
  /** Called after them. */
  end(): void;
  dropped(reason: string): void;
}

export interface Receiver {
  setReading(reading: boolean): void;
  /** Leaves so many of the latest deliveries unacknowledged, where that slows the broker down. */
  withhold?(count: number): void;
  close(): Promise<void>;
}

/** Both reject if the broker can't be reached or refuses. After that, trouble goes to `dropped`, once. */
export interface Driver {
  sender(url: string, sending: Sending): Promise<Sender>;
  receiver(url: string, receiving: Receiving): Promise<Receiver>;
}
