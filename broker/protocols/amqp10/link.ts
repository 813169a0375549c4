/** The interfaces between a 1.0 session and its links, which are `PublisherLink` and `ConsumerLink`. */
import type { AmqpError } from './errors.ts';
import type { Frame } from './frame-reader.ts';
import type { LinkFlow } from './output.ts';
import type { SessionDeliveries } from './session-deliveries.ts';
import type { SessionHost } from './session-host.ts';

export const FlowField = {
  nextIncomingId: 0,
  incomingWindow: 1,
  handle: 4,
  deliveryCount: 5,
  credit: 6,
  drain: 8,
  echo: 9,
} as const;

export interface Link {
  /** Called once the attach has been answered. */
  start(): void;
  flow(frame: Frame): void;
  /** Gives back what the link holds. It sends nothing afterwards. */
  release(): void;
}

/** A session, as its links see it. */
export interface LinkHost {
  readonly connection: SessionHost;
  readonly deliveries: SessionDeliveries;
  sendFlow(link: LinkFlow): void;
  /** Tells a publisher the outcome of a delivery. */
  confirm(id: number, state: Buffer, settled: boolean): void;
  /** Ends a link from the broker's side. */
  detach(handle: number, error: AmqpError): void;
}
