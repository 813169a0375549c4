/** Builds the envelope of a 1.0 delivery: the header and annotations that the broker puts before the bare message. */
import { Code, encodeValues, values } from '../../codec/amqp10/index.ts';
import { toAmqp10 } from '../../codec/convert/index.ts';
import type { Delivery } from '../../federation/index.ts';
import { MessageFormat, NO_TTL } from '../../model/index.ts';

const { boolean, composite, described, map, string, stringOrBinary, symbol, textOf, uint } = values;

const MAX_UINT = 0xffff_ffff;
const EXCHANGE = 'x-exchange';
const ROUTING_KEY = 'x-routing-key';

type Shown = Pick<Delivery, 'message' | 'redelivered' | 'returns'>;

/** An envelope and what it was built from. The message's body is left out, so that the cache doesn't keep it alive. */
interface Made {
  readonly envelope: Buffer;
  readonly properties: Buffer;
  readonly exchange: string;
  readonly routingKey: string;
  readonly ttlMs: number;
  readonly redelivered: boolean;
  readonly returns: number;
}

/** Builds one link's envelopes. It caches the last, since a stream of 1.0 messages mostly needs the same one. */
export class Envelopes {
  private last: Made | undefined = undefined;

  /** Returns a delivery's bytes in several buffers, so that the body isn't copied. */
  wrap(delivery: Shown): Buffer[] {
    const { message, redelivered, returns } = delivery;
    const { exchange, routingKey, ttlMs } = message;
    const native = message.format === MessageFormat.amqp10;
    if (native && this.last && fits(this.last, delivery)) return [this.last.envelope, message.body];
    const { durable, priority, annotations, bare } = toAmqp10(message);
    const header = composite(Code.header, [
      boolean(durable),
      priority === undefined ? undefined : { type: 'ubyte', value: priority },
      ttlMs === NO_TTL ? undefined : uint(Math.min(ttlMs, MAX_UINT)),
      boolean(!redelivered),
      uint(Math.min(returns, MAX_UINT)),
    ]);
    const entries = annotations.filter(([key]) => textOf(key) !== EXCHANGE && textOf(key) !== ROUTING_KEY);
    entries.push([symbol(EXCHANGE), string(exchange)], [symbol(ROUTING_KEY), stringOrBinary(routingKey)]);
    const envelope = encodeValues(header, described(Code.messageAnnotations, map(entries)));
    if (native) {
      const properties = Buffer.from(message.properties);
      this.last = { envelope, properties, exchange, routingKey, ttlMs, redelivered, returns };
    }
    return [envelope, ...bare];
  }
}

function fits(made: Made, { message, redelivered, returns }: Shown): boolean {
  return (
    made.redelivered === redelivered &&
    made.returns === returns &&
    made.ttlMs === message.ttlMs &&
    made.routingKey === message.routingKey &&
    made.exchange === message.exchange &&
    made.properties.equals(message.properties)
  );
}
