/** Names that the broker reserves or makes up, and how names are written in replies. */
import { isText, type Random } from '../../runtime/index.ts';
import { type ExchangeDefinition, REPLY_QUEUE_PREFIX, SERVER_MADE_PREFIX } from '../federation/index.ts';
import { BrokerError, invalid } from './errors.ts';

export type ResourceKind = 'queue' | 'exchange';

export interface Resource {
  readonly kind: ResourceKind;
  readonly vhost: string;
  readonly name: string;
}

export const DEFAULT_VHOST = '/';
export const EVENTS_EXCHANGE = 'oigy.events';
export const RESERVED_PREFIX = 'amq.';
/** What a client consumes from, and puts in `reply_to`, for direct replies. */
export const DIRECT_REPLY_TO = 'amq.rabbitmq.reply-to';
/** The longest short string of AMQP 0-9-1. */
const MAX_NAME_BYTES = 255;

const STANDARD_EXCHANGES = {
  '': 'direct',
  'amq.direct': 'direct',
  'amq.fanout': 'fanout',
  'amq.headers': 'headers',
  'amq.match': 'headers',
  'amq.topic': 'topic',
};
const BUILT_IN = { durable: true, autoDelete: false, internal: false, arguments: Buffer.alloc(0) };

/** The exchanges that every broker has in a vhost. They aren't in the catalog. */
export function builtInExchanges(vhost: string): ExchangeDefinition[] {
  const kinds = { ...STANDARD_EXCHANGES, ...(vhost === DEFAULT_VHOST && { [EVENTS_EXCHANGE]: 'topic' }) };
  return Object.entries(kinds).map(([name, kind]) => ({ vhost, name, kind, ...BUILT_IN }));
}

export function isEventsExchange(vhost: string, name: string): boolean {
  return name === EVENTS_EXCHANGE && vhost === DEFAULT_VHOST;
}

export function makeQueueName(random: Random): string {
  return SERVER_MADE_PREFIX + random.bytes(16).toString('base64url');
}

/** The name has the shape of RabbitMQ's, two parts with padding, because some clients match on that. */
export function makeReplyQueueName(random: Random): string {
  const token = random.bytes(16).toString('base64url');
  return `${REPLY_QUEUE_PREFIX}${token.slice(0, 8)}.${token.slice(8)}==`;
}

export function isReplyQueue(name: string): boolean {
  return name.startsWith(REPLY_QUEUE_PREFIX);
}

/** Clients can't declare a name in `amq.*`, so a feature takes one for a queue that they must neither see nor use. */
export function isFeatureQueue(name: string): boolean {
  return name.startsWith(RESERVED_PREFIX) && !isServerMade(name);
}

/** A hidden queue isn't listed, counts against no limit, and falls under no policy. */
export function isHiddenQueue(name: string): boolean {
  return isReplyQueue(name) || isFeatureQueue(name);
}

export function isServerMade(name: string): boolean {
  return name.startsWith(SERVER_MADE_PREFIX) || isReplyQueue(name);
}

/** RabbitMQ drops line breaks from the names that a client declares, binds or deletes. */
export function withoutLineBreaks(name: string): string {
  return name.replace(/[\r\n]/g, '');
}

/** Tells resources apart in a map. */
export function resourceKey({ kind, vhost, name }: Resource): string {
  return `${kind}\n${vhost}\n${name}`;
}

export function describe({ kind, vhost, name }: Resource): string {
  return `${kind} '${name}' in vhost '${vhost}'`;
}

export function notFound(resource: Resource): BrokerError {
  return new BrokerError('NOT_FOUND', `no ${describe(resource)}`);
}

export function invalidArgument(resource: Resource, name: string, problem: string): BrokerError {
  return invalid(`invalid arg '${name}' for ${describe(resource)}: ${problem}`);
}

/** Checks a name that goes into the catalog. It must also be valid text, since it is shown and exported as JSON. */
export function checkLength(what: string, name: string): void {
  if (!isText(name)) throw invalid(`${what} must be valid UTF-8`);
  if (Buffer.byteLength(name) > MAX_NAME_BYTES)
    throw invalid(`${what} is longer than ${MAX_NAME_BYTES} bytes`);
}

export function checkNotReserved({ kind, name }: Resource): void {
  if (name.startsWith(RESERVED_PREFIX))
    throw new BrokerError('ACCESS_REFUSED', `${kind} name '${name}' contains reserved prefix 'amq.*'`);
}

export function checkNotDefault({ kind, name }: Resource): void {
  if (kind === 'exchange' && name === '')
    throw new BrokerError('ACCESS_REFUSED', 'operation not permitted on the default exchange');
}
