/** Parses the addresses of 1.0 links and messages: RabbitMQ 4's paths, RabbitMQ 3's, Qpid's names and bare names. */
import { decodeSegment, fitsShortText } from '../../codec/convert/index.ts';
import { AmqpError } from './errors.ts';

export const MANAGEMENT_ADDRESS = '/management';

/** Where an address leads. A queue is reached as in 0-9-1: through the default exchange, by its name. */
export interface Address {
  /** `name` is a bare name, which stands for a queue that is declared on first use. */
  readonly kind: 'queue' | 'name' | 'exchange';
  readonly exchange: string;
  readonly routingKey: string;
  /** The address has no key of its own, so a message that is sent to it is routed by its subject. */
  readonly bySubject?: boolean;
}

/** Matches a built-in exchange with an optional key, as Qpid's brokers write it. No queue can have such a name. */
const QPID_EXCHANGE = /^(amq\.(?:direct|fanout|topic|headers|match))(?:\/(.*))?$/s;
/** The paths of RabbitMQ 3, which version 4 still takes. */
const OLD_PATH = /^\/(queue|amq\/queue|topic|exchange)\/([^/]+)(?:\/([^/]*))?$/;

export function parseAddress(address: string): Address {
  const parsed = address.startsWith('/') ? (parsePath(address) ?? parseOldPath(address)) : parseName(address);
  if (parsed !== undefined) return parsed;
  const forms = '/queues/QUEUE, /exchanges/EXCHANGE[/KEY] or a name, each part of at most 255 bytes';
  throw new AmqpError('amqp:invalid-field', `an address is ${forms}, not '${address}'`);
}

function parseName(name: string): Address | undefined {
  if (name === '' || !fitsShortText(name)) return undefined;
  const [, exchange, key] = QPID_EXCHANGE.exec(name) ?? [];
  return exchange === undefined
    ? { kind: 'name', exchange: '', routingKey: name }
    : onExchange(exchange, key);
}

function onExchange(exchange: string, key: string | undefined): Address {
  const everything = exchange === 'amq.topic' ? '#' : '';
  return { kind: 'exchange', exchange, routingKey: key ?? everything, bySubject: key === undefined };
}

function parseOldPath(path: string): Address | undefined {
  const [, kind, ...parts] = OLD_PATH.exec(path) ?? [];
  // These paths escape only the slash.
  const [name, key] = parts.map((part: string | undefined) => part?.replaceAll('%2F', '/'));
  if (name === undefined || !fitsShortText(name) || !fitsShortText(key ?? '')) return undefined;
  if (kind === 'exchange') return onExchange(name, key);
  if (key !== undefined) return undefined;
  if (kind === 'topic') return onExchange('amq.topic', name);
  return { kind: kind === 'queue' ? 'name' : 'queue', exchange: '', routingKey: name };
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
