import { decodeSegment, fitsShortText } from '../convert/index.ts';
import { AmqpError } from './errors.ts';

export const MANAGEMENT_ADDRESS = '/management';

/** Where an address leads. A queue is reached as in 0-9-1: through the default exchange, by its name. */
export interface Address {
  /** `name` is a queue that is made on first use. */
  readonly kind: 'queue' | 'name' | 'exchange';
  readonly exchange: string;
  readonly routingKey: string;
}

export function parseAddress(address: string): Address {
  const parsed = address.startsWith('/') ? parsePath(address) : parseName(address);
  if (parsed !== undefined) return parsed;
  const forms = '/queues/QUEUE, /exchanges/EXCHANGE[/KEY] or a name, each part of at most 255 bytes';
  throw new AmqpError('amqp:invalid-field', `an address is ${forms}, not '${address}'`);
}

function parseName(name: string): Address | undefined {
  return name !== '' && fitsShortText(name) ? { kind: 'name', exchange: '', routingKey: name } : undefined;
}

function parsePath(path: string): Address | undefined {
  const segments = path.split('/', 5).map(decodeSegment);
  if (!segments.every(fitsShortText)) return undefined;
  const [, kind, name, key, extra] = segments;
  if (!name || extra !== undefined) return undefined;
  if (kind === 'exchanges') return { kind: 'exchange', exchange: name, routingKey: key ?? '' };
  return kind === 'queues' && key === undefined
    ? { kind: 'queue', exchange: '', routingKey: name }
    : undefined;
}
