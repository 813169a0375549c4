/** The interface between a flow and a protocol. AMQP 0-9-1, AMQP 1.0 and the simulator each have a `Driver`. */
import type { Bodies } from '../load/index.ts';
import type { Flow } from '../scenario/index.ts';

/** Where a flow's messages go. Message n has the routing key `keys[n % keys.length]`. */
export interface Route {
  readonly exchange: string;
  readonly keys: readonly string[];
  readonly queues: readonly string[];
}

/** What a `Sender` is to publish, and the callbacks through which it reports. */
export interface Sending {
  readonly flow: Flow;
  readonly route: Route;
  readonly bodies: Bodies;
  /** The broker has confirmed or refused these messages. Some may have been answered before. */
  answered(first: number, last: number, accepted: boolean): void;
  /** The sender may be able to take more messages. */
  wake(): void;
  dropped(reason: string): void;
}

export interface Sender {
  /** How many messages the socket and the broker's credit allow now. */
  sendable(): number;
  /** Publishes the messages with these numbers, which must follow on from those of the last call. */
  send(first: number, count: number): void;
  close(): Promise<void>;
}

/** What a `Receiver` is to consume, and the callbacks through which it reports. */
export interface Receiving {
  readonly flow: Flow;
  readonly route: Route;
  /** `begin` and `end` enclose the messages of one read from the socket. */
  begin(): void;
  /** The bytes are valid only during the call. `queue` is an index into the route's queues. */
  message(queue: number, buffer: Buffer, start: number, end: number, redelivered: boolean): void;
  end(): void;
  dropped(reason: string): void;
}

export interface Receiver {
  setReading(reading: boolean): void;
  /** Leaves the latest `count` deliveries unacknowledged, so that the prefetch slows the broker down. */
  withhold?(count: number): void;
  close(): Promise<void>;
}

/**
 * Opens clients. Both calls reject if the broker can't be reached or refuses. A later failure calls `dropped`, once.
 */
export interface Driver {
  sender(url: string, sending: Sending): Promise<Sender>;
  receiver(url: string, receiving: Receiving): Promise<Receiver>;
}
