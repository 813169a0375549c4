/** A bridge as people write it. This JSON is also what the catalog stores, with what `Definition` adds. */
import { BrokerError } from '../../broker/index.ts';
import { closest } from '../settings/index.ts';

const LONGEST_NAME_BYTES = 200;
const LARGEST_CA_BYTES = 32 * 1024;
const USUAL_WINDOW = 200;
/** rhea stalls beyond 2,048. */
const LARGEST_WINDOW = 2000;

export interface End {
  /** Only the end on the other broker has these three. */
  readonly url?: string;
  readonly protocol?: '0-9-1' | '1.0';
  readonly ca?: string;
  readonly queue?: string;
  readonly exchange?: string;
  readonly routing_key?: string | readonly string[];
  readonly address?: string;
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

function endIn(role: 'source' | 'target', value: unknown): End {
  const end: End = fieldsOf(role, value, [
    'url',
    'protocol',
    'ca',
    'queue',
    'exchange',
    'routing_key',
    'address',
  ]);
  const { url, protocol, ca, queue, exchange, address } = end;
  const keys = keysOf(end);
  for (const [name, text] of Object.entries({ queue, exchange })) checkText(`${role}.${name}`, text, 1, 255);
  for (const [name, text] of Object.entries({ url, address })) checkText(`${role}.${name}`, text, 1, 2048);
  for (const key of keys) checkText(`${role}.routing_key`, key ?? 0, 0, 255);
  checkText(`${role}.ca`, ca, 1, LARGEST_CA_BYTES);
  if (url !== undefined) checkUrl(`${role}.url`, url);
  else if ((protocol ?? ca ?? address) !== undefined)
    refuse(`${role} has no url, and so takes no protocol, ca or address`);
  if (protocol !== undefined && protocol !== '0-9-1' && protocol !== '1.0')
    refuse(`${role}.protocol must be "0-9-1" or "1.0"`);
  if (ca !== undefined && (!ca.includes('BEGIN CERTIFICATE') || !/^amqps:/i.test(url ?? '')))
    refuse(`${role}.ca must be certificates as PEM, and needs an amqps url`);
  if (address !== undefined && protocol !== '1.0') refuse(`${role}.address needs the protocol "1.0"`);
  const nodes = [queue, exchange, address].filter((each) => each !== undefined).length;
  const isBoundQueue = role === 'source' && address === undefined;
  if (nodes === 0 || (nodes > 1 && !isBoundQueue)) refuse(`${role} must name one queue, exchange or address`);
  if (keys.length > 0 && exchange === undefined) refuse(`${role}.routing_key needs an exchange`);
  if (keys.length > (role === 'source' ? 64 : 1)) refuse(`${role} has too many routing keys`);
  if (protocol === '1.0' && exchange !== undefined && (role === 'source' || keys.length === 0))
    refuse(`over AMQP 1.0, a source is a queue or an address, and a target exchange needs a routing_key`);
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

/** Without the password. */
export function shownEnd({ url, ca, ...end }: End): object {
  if (url === undefined) return end;
  const shown = new URL(url);
  shown.password = '';
  return { url: shown.href, protocol: '0-9-1', ...end, ...(ca !== undefined && { ca: 'given' }) };
}
