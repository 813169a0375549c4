import { type Message, toAmqp091, withoutBlindKeys } from '../../broker/index.ts';

/** An answer ends with the message that takes it past this. */
const ENOUGH_BYTES = 8 * 1024 * 1024;

/** A message as a 0-9-1 consumer would get it, with its bytes in base64. */
export interface Sample {
  readonly exchange: string;
  readonly routingKey: string;
  readonly redelivered: boolean;
  /** How many messages were ready behind it. */
  readonly behind: number;
  readonly properties: string;
  readonly body: string;
  /** The size of the whole body, of which `body` may be only the start. */
  readonly bodyBytes: number;
}

/** Collects the messages for one answer of the HTTP API's `get`, up to a limit on their size. */
export class Samples {
  readonly all: Sample[] = [];
  private bytes = 0;

  constructor(private readonly longestBodyBytes: number) {}

  get isFull(): boolean {
    return this.bytes > ENOUGH_BYTES;
  }

  add(message: Message, redelivered: boolean, behind: number): void {
    const { exchange, routingKey, properties, body } = toAmqp091(withoutBlindKeys(message));
    const shown = body.subarray(0, this.longestBodyBytes);
    const encoded = { properties: properties.toString('base64'), body: shown.toString('base64') };
    this.all.push({ exchange, routingKey, redelivered, behind, ...encoded, bodyBytes: body.length });
    this.bytes += properties.length + shown.length;
  }
}
