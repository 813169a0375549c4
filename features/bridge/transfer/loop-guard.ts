/**
 * Rewrites a message for its target and keeps it from looping. Each place that it passes leaves a *stamp*, a short
 * digest, in a header, and it is never sent to a place twice. What had a meaning only at the source is removed.
 */
import { createHash } from 'node:crypto';
import { loginOf } from '../../../runtime/index.ts';
import { Code, encodeValues, Property, Sections, values } from '../../../broker/codec/amqp10/index.ts';
import { headersOf, textField, toAmqp091, withHeaders } from '../../../broker/codec/convert/index.ts';
import { textOf } from '../../../broker/core/index.ts';
import { Message, MessageFormat } from '../../../broker/model/index.ts';
import { changeProperties, type Properties } from '../../../broker/codec/amqp091/index.ts';
import { ARRIVAL_HEADER, COPY_ID_HEADER } from '../bridged.ts';
import { type EndConfig, type Peer, type Refusal, routeOf } from './ends.ts';

const VIA = 'x-oigy-via';
const MAX_STAMPS = 256;
const REMEMBERED_STAMPS = 1024;

/** A vhost at one end of a bridge. */
export interface Site {
  /** Two sites are the same if they have any name in common. */
  readonly names: readonly string[];
  /** Whether the site is an oigy federation, which uses `ARRIVAL_HEADER` to drop duplicates and then removes it. */
  readonly dropsDuplicates: boolean;
}

export const federationSite = (name: string): Site => ({ names: [name], dropsDuplicates: true });

/**
 * A broker without a federation's id is identified by its cluster's name together with its address, since either alone
 * is often the same at different sites. The address counts both as it is written and as it was resolved.
 */
export function siteOf(urls: readonly string[], peer: Peer): Site {
  const { host, port, vhost } = loginOf(urls.toSorted()[0] as string);
  if (peer.federationId !== '') return federationSite(`${peer.federationId} ${vhost}`);
  const addresses = new Set([`${host.toLowerCase()} ${port}`, peer.address]);
  const names = Array.from(addresses, (address) => JSON.stringify([peer.clusterName, address, vhost]));
  return { names, dropsDuplicates: false };
}

/** A digest is short, and reveals no host or queue names to the message's consumers. */
function digestOf(...parts: readonly (string | Buffer)[]): string {
  const hash = createHash('sha256');
  for (const part of parts) hash.update(part);
  return hash.digest('base64url').slice(0, 11);
}

/** A cache of digests, since most messages take the same route as those before them. */
const recentStamps = new Map<string, string>();

function stampOf(place: string): string {
  if (recentStamps.size >= REMEMBERED_STAMPS) recentStamps.clear();
  const stamp = recentStamps.get(place) ?? digestOf(place);
  recentStamps.set(place, stamp);
  return stamp;
}

/** Each routing key of an exchange counts as its own place. The default exchange stands for the key's queue. */
function stampsOf({ names }: Site, end: Partial<EndConfig>, key: string): string[] {
  const { queue, exchange, address } = end;
  const place = exchange ? [null, null, exchange, key] : [exchange === '' ? key : queue, address];
  return names.map((name) => stampOf(JSON.stringify([name, place])));
}

/** Removes the user id, since a broker refuses a message that names another user than the one who publishes it. */
function withoutUser(message: Message): Message {
  const { format, exchange, routingKey, persistent, priority, ttlMs } = message;
  let { properties, body } = message;
  if (format === MessageFormat.amqp091) properties = changeProperties(properties, { userId: undefined });
  else {
    const bare = new Sections(body);
    if (bare.properties[Property.userId]?.type !== 'binary') return message;
    const application = bare.applicationProperties;
    const head = encodeValues(
      values.composite(Code.properties, bare.properties.with(Property.userId, values.NULL)),
      application.length > 0
        ? values.described(Code.applicationProperties, values.map(application))
        : undefined,
    );
    body = Buffer.concat([head, body.subarray(bare.bodyStart)]);
  }
  return new Message(format, exchange, routingKey, persistent, priority, ttlMs, properties, body);
}

/** Applies the properties that the bridge's target sets. */
function withGiven(message: Message, given: Properties): Message {
  const old = toAmqp091(message);
  const persistent = given.deliveryMode === undefined ? old.persistent : given.deliveryMode === 2;
  const ttlMs = given.expiration === undefined ? old.ttlMs : Number(given.expiration);
  const [priority, properties] = [given.priority ?? old.priority, changeProperties(old.properties, given)];
  return new Message(
    old.format,
    old.exchange,
    old.routingKey,
    persistent,
    priority,
    ttlMs,
    properties,
    old.body,
  );
}

interface Crossing {
  readonly source: EndConfig;
  readonly from: Site;
  readonly target: EndConfig;
  readonly to: Site;
}

/** Returns the message for the target, or why it must not go there. Throws a `DecodeError` if it is malformed. */
export function forTarget(message: Message, crossing: Crossing): Message | 'looped' | Refusal {
  const { source, from, target, to } = crossing;
  const { exchange, routingKey } = routeOf(target, message);
  const headers = headersOf(message);
  const passed = textOf(headers.get(VIA))?.split(' ') ?? [];
  const goal = stampsOf(to, target.address === undefined ? { exchange } : target, routingKey);
  // A looped message is dropped if it would reach an exchange again. For a queue it is the only copy, and is kept.
  if (goal.some((stamp) => passed.includes(stamp)))
    return exchange === '' ? { refused: 'it has been at the target before' } : 'looped';
  if (passed.length >= MAX_STAMPS) return { refused: 'it has crossed too many bridges' };

  const stamps = new Set([...passed, ...stampsOf(from, source, message.routingKey), ...goal]);
  if (message.exchange !== '' && message.exchange !== source.exchange)
    for (const stamp of stampsOf(from, { exchange: message.exchange }, message.routingKey)) stamps.add(stamp);
  const via = [...stamps].join(' ');
  const copyId = to.dropsDuplicates ? textOf(headers.get(COPY_ID_HEADER)) : undefined;
  // The digest includes the body, because an application may reuse the headers of a message that it received.
  const arrival = copyId && `${digestOf(copyId, ...goal, toAmqp091(message).body)} ${digestOf(via)}`;
  const changes = new Map([
    [VIA, textField(via)],
    [ARRIVAL_HEADER, arrival ? textField(arrival) : undefined],
    // The source has already routed by these headers, and their keys would mean other queues at the target.
    ['CC', undefined],
    ['BCC', undefined],
  ]);
  const changed = target.properties === undefined ? message : withGiven(message, target.properties);
  const stamped = withHeaders(withoutUser(changed), changes);
  const { format, persistent, priority, ttlMs, properties, body } = stamped;
  return new Message(format, exchange, routingKey, persistent, priority, ttlMs, properties, body);
}
