/** A bridge as people write it. This JSON is also what the catalog stores, with what `Definition` adds. */
import { BrokerError } from '../../../broker/index.ts';
import { argumentsFromJson } from '../../../app/http/arguments.ts';
import { propertiesFrom } from '../../../app/http/message-json.ts';
import { closest } from '../../../app/settings/index.ts';

const LONGEST_NAME_BYTES = 200;
export const LARGEST_CA_BYTES = 32 * 1024;
const MOST_URLS = 16;
const USUAL_WINDOW = 200;
/** rhea stalls beyond 2,048. */
export const LARGEST_WINDOW = 2000;
const OFFSETS: readonly unknown[] = [undefined, 'first', 'last', 'next'];

/** The fields of an end that every version of oigy knows. */
export const BASIC_FIELDS = ['url', 'protocol', 'ca', 'queue', 'exchange', 'routing_key', 'address'];
const FIELDS = {
  source: [...BASIC_FIELDS, 'arguments', 'declare', 'user', 'offset'],
  target: [...BASIC_FIELDS, 'arguments', 'declare', 'user', 'keep_exchange', 'properties'],
};
type Role = keyof typeof FIELDS;

export interface End {
  /** Only the end on the other broker has these three. */
  readonly url?: string | readonly string[];
  readonly protocol?: '0-9-1' | '1.0';
  readonly ca?: string;
  readonly queue?: string;
  readonly exchange?: string;
  readonly routing_key?: string | readonly string[];
  readonly address?: string;
  readonly arguments?: object;
  readonly declare?: boolean;
  readonly user?: string;
  /** Only a source has this. */
  readonly offset?: 'first' | 'last' | 'next' | number;
  /** Only a target has these two. */
  readonly keep_exchange?: boolean;
  readonly properties?: object;
}

export interface Terms {
  readonly source: End;
  readonly target: End;
  readonly prefetch: number;
}

export interface Definition extends Terms {
  readonly vhost: string;
  readonly name: string;
  /** Keeps its queue on the other broker apart from that of another federation's bridge of the same name. */
  readonly id: string;
  /** What its queue on the other broker is no longer to be bound with. That broker may not have heard yet. */
  readonly formerBindings?: readonly { readonly exchange: string; readonly key: string }[];
}

export function refuse(reason: string): never {
  throw new BrokerError('PRECONDITION_FAILED', reason);
}

function fieldsOf(what: string, value: unknown, known: readonly string[]): Record<string, unknown> {
  if (typeof value !== 'object' || value === null || Array.isArray(value))
    refuse(`${what} must be an object with some of ${known.join(', ')}`);
  const odd = Object.keys(value).find((name) => !known.includes(name));
  if (odd !== undefined) {
    const meant = closest(odd, known);
    refuse(
      `${what} has no field ${odd.slice(0, 64)}: ${meant ? `did you mean ${meant}?` : `it has ${known.join(', ')}`}`,
    );
  }
  return Object.fromEntries(Object.entries(value).filter(([, each]) => each !== null && each !== undefined));
}

function checkText(what: string, value: unknown, least: number, most: number): void {
  if (value === undefined) return;
  if (typeof value !== 'string' || value.length < least || Buffer.byteLength(value) > most)
    refuse(`${what} must be a string of ${least} to ${most} bytes`);
}

/** The refusals don't show it, as it has a password. */
function checkUrl(what: string, url: string): void {
  const parts = URL.canParse(url) ? new URL(url) : undefined;
  if (parts === undefined || !/^amqps?:$/.test(parts.protocol) || parts.hostname === '')
    refuse(
      `${what} must be like amqp://USER:PASSWORD@HOST:PORT/VHOST, with special characters percent-encoded`,
    );
  if (parts.search + parts.hash !== '')
    refuse(`${what} takes nothing after ? or #: percent-encode these in a password`);
  try {
    decodeURIComponent(url);
  } catch {
    refuse(`${what} has a % that encodes nothing: write it as %25`);
  }
}

export const keysOf = ({ routing_key: keys = [] }: End): readonly string[] => [keys].flat();
export const urlsOf = ({ url = [] }: End): readonly string[] => [url].flat();

function checkFlag(what: string, value: unknown): void {
  if (value !== undefined && typeof value !== 'boolean') refuse(`${what} must be true or false`);
}

function checkBroker(role: Role, end: End): void {
  const { url, protocol, ca, address, offset, user } = end;
  const urls = urlsOf(end);
  checkText(`${role}.user`, user, 1, 255);
  if (url === undefined) {
    if ((protocol ?? ca ?? address ?? offset) === undefined) return;
    refuse(`${role} has no url, and so takes no protocol, ca, address or offset`);
  }
  if (urls.length === 0 || urls.length > MOST_URLS) refuse(`${role}.url must be 1 to ${MOST_URLS} URLs`);
  for (const each of urls) {
    checkText(`${role}.url`, each ?? 0, 1, 2048);
    checkUrl(`${role}.url`, each);
  }
  if (user !== undefined) refuse(`${role}.user is for the end here: the other broker's user is in the url`);
  if (protocol !== undefined && protocol !== '0-9-1' && protocol !== '1.0')
    refuse(`${role}.protocol must be "0-9-1" or "1.0"`);
  checkText(`${role}.ca`, ca, 1, LARGEST_CA_BYTES);
  if (ca !== undefined && (!ca.includes('BEGIN CERTIFICATE') || !urls.some((each) => /^amqps:/i.test(each))))
    refuse(`${role}.ca must be certificates as PEM, and needs an amqps url`);
}

function checkNode(role: Role, end: End): void {
  const { protocol, queue, exchange, address, keep_exchange: keepsExchange } = end;
  const keys = keysOf(end);
  checkText(`${role}.queue`, queue, 1, 255);
  checkText(`${role}.exchange`, exchange, role === 'target' && protocol !== '1.0' ? 0 : 1, 255);
  checkText(`${role}.address`, address, 1, 2048);
  for (const key of keys) checkText(`${role}.routing_key`, key ?? 0, 0, 255);
  checkFlag(`${role}.keep_exchange`, keepsExchange);
  if (address !== undefined && protocol !== '1.0') refuse(`${role}.address needs the protocol "1.0"`);
  const nodes = [queue, exchange, address, keepsExchange || undefined].filter(
    (each) => each !== undefined,
  ).length;
  const isBoundQueue = role === 'source' && address === undefined;
  if (nodes === 0 || (nodes > 1 && !isBoundQueue)) refuse(`${role} must name one queue, exchange or address`);
  const isExchange = exchange !== undefined || keepsExchange;
  if (keys.length > 0 && !isExchange) refuse(`${role}.routing_key needs an exchange`);
  if (keys.length > (role === 'source' ? 64 : 1)) refuse(`${role} has too many routing keys`);
  if (protocol === '1.0' && isExchange && (role === 'source' || keys.length === 0 || keepsExchange))
    refuse(`over AMQP 1.0, a source is a queue or an address, and a target exchange needs a routing_key`);
}

function checkOptions(
  role: Role,
  { protocol, queue, arguments: table, declare, offset, properties }: End,
): void {
  checkFlag(`${role}.declare`, declare);
  if ((table ?? declare) !== undefined && (queue === undefined || protocol === '1.0'))
    refuse(`${role}.arguments and ${role}.declare need a queue, and none is declared over AMQP 1.0`);
  if (table !== undefined) argumentsFromJson(table);
  const isOffset =
    typeof offset === 'number' ? Number.isSafeInteger(offset) && offset >= 0 : OFFSETS.includes(offset);
  if (!isOffset) refuse(`${role}.offset must be "first", "last", "next" or a whole number`);
  if (properties === undefined) return;
  const { headers, userId, expiration = '0' } = propertiesFrom(properties);
  if (headers !== undefined || userId !== undefined)
    refuse(`${role}.properties can't set headers or user_id`);
  if (!/^\d{1,11}$/.test(expiration)) refuse(`${role}.properties.expiration must be whole milliseconds`);
}

function endIn(role: Role, value: unknown): End {
  const end: End = fieldsOf(role, value, FIELDS[role]);
  checkBroker(role, end);
  checkNode(role, end);
  checkOptions(role, end);
  return end;
}

export function termsIn(name: string, body: unknown): Terms {
  checkText("a bridge's name", name, 1, LONGEST_NAME_BYTES);
  if (/\p{Cc}/u.test(name) || name.endsWith('.refused'))
    refuse("a bridge's name has no control characters, and doesn't end in .refused");
  const { prefetch = USUAL_WINDOW, ...ends } = fieldsOf('a bridge', body, ['source', 'target', 'prefetch']);
  const [source, target] = [endIn('source', ends.source), endIn('target', ends.target)];
  if ((source.url === undefined) === (target.url === undefined))
    refuse('exactly one of source and target must have the url of the other broker');
  if (
    typeof prefetch !== 'number' ||
    !Number.isInteger(prefetch) ||
    prefetch < 1 ||
    prefetch > LARGEST_WINDOW
  )
    refuse(`prefetch must be a whole number from 1 to ${LARGEST_WINDOW}`);
  return { source, target, prefetch };
}

/** The bridge runs at this queue's home. Messages from an exchange here wait in it too. */
export const ownQueueOf = ({ name }: { readonly name: string }): string => `oigy.bridge.${name}`;

export function sourceOf(bridge: Definition): End {
  const { source, id } = bridge;
  if (source.exchange === undefined) return source;
  const queue =
    source.queue ?? (source.url === undefined ? ownQueueOf(bridge) : `${ownQueueOf(bridge)}.${id}`);
  return { ...source, queue, routing_key: source.routing_key ?? '#' };
}

function withoutPassword(url: string): string {
  const shown = new URL(url);
  shown.password = '';
  return shown.href;
}

export function shownEnd({ url, ca, ...end }: End): object {
  if (url === undefined) return end;
  const shown = typeof url === 'string' ? withoutPassword(url) : url.map(withoutPassword);
  return { url: shown, protocol: '0-9-1', ...end, ...(ca !== undefined && { ca: 'given' }) };
}
