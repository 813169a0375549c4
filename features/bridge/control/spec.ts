/**
 * Validates a bridge as an operator writes it: first each field by its schema, then the rules between fields. No
 * refusal shows a URL, which may hold a password. Only types are imported from here eagerly, since it loads valibot.
 */
import * as v from 'valibot';
import { anObject, checkShape, wholeNumber } from '../../../runtime/shapes/index.ts';
import { argumentsFromJson, propertiesFrom } from '../../../app/http/json/index.ts';
import { closest } from '../../../app/settings/index.ts';
import { MAX_CA_BYTES, MAX_WINDOW, refuse } from './limits.ts';

const MAX_NAME_BYTES = 200;
const MAX_URLS = 16;
const DEFAULT_WINDOW = 200;
const BAD_OFFSET = 'must be "first", "last", "next" or a whole number';

function text(least: number, most: number): v.GenericSchema<string> {
  const message = `must be a string of ${least} to ${most} bytes`;
  return v.pipe(v.string(message), v.minLength(least, message), v.maxBytes(most, message));
}

const oneOrMany = (item: v.GenericSchema<string>): v.GenericSchema<string | string[]> =>
  v.lazy((input) => (Array.isArray(input) ? v.array(item) : item));

/** Only the remote end has `url`, `protocol` and `ca`, and only the local end has `user`. */
const COMMON = {
  url: oneOrMany(text(1, 2048)),
  protocol: v.picklist(['0-9-1', '1.0'], 'must be "0-9-1" or "1.0"'),
  ca: text(1, MAX_CA_BYTES),
  queue: text(1, 255),
  exchange: text(1, 255),
  routing_key: oneOrMany(text(0, 255)),
  address: text(1, 2048),
  arguments: v.unknown(),
  declare: v.boolean(),
  user: text(1, 255),
};
const OFFSET = v.union(
  [v.picklist(['first', 'last', 'next']), wholeNumber(0, Number.MAX_SAFE_INTEGER, BAD_OFFSET)],
  BAD_OFFSET,
);
const ENDS = {
  source: { ...COMMON, offset: OFFSET },
  target: { ...COMMON, exchange: text(0, 255), keep_exchange: v.boolean(), properties: v.unknown() },
};
const BRIDGE = { source: v.unknown(), target: v.unknown(), prefetch: wholeNumber(1, MAX_WINDOW) };

type Role = keyof typeof ENDS;
type Fields<Entries extends v.ObjectEntries> = {
  readonly [Name in keyof Entries]?: v.InferOutput<Entries[Name]>;
};
export type End = Fields<typeof ENDS.source> & Fields<typeof ENDS.target>;

export interface BridgeSpec {
  readonly source: End;
  readonly target: End;
  readonly prefetch: number;
}

/** Returns the fields that aren't null, in the order in which they were written, which is how they are stored. */
function checkFields<Entries extends v.ObjectEntries>(
  entries: Entries,
  value: unknown,
  role?: Role,
): Fields<Entries> {
  const [what, known] = [role ?? 'a bridge', Object.keys(entries)];
  if (!v.is(anObject, value)) refuse(`${what} must be an object with some of ${known.join(', ')}`);
  const odd = Object.keys(value).find((name) => !known.includes(name));
  if (odd !== undefined) {
    const meant = closest(odd, known);
    const hint = meant ? `did you mean ${meant}?` : `it has ${known.join(', ')}`;
    refuse(`${what} has no field ${odd.slice(0, 64)}: ${hint}`);
  }
  const given = Object.fromEntries(
    Object.entries(value).filter(([, each]) => each !== null && each !== undefined),
  );
  checkShape(v.partial(v.object(entries)), given, what, (why) => refuse(role ? `${role}.${why}` : why));
  return given as Fields<Entries>;
}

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

function checkBroker(role: Role, { url, protocol, ca, address, offset, user }: End): void {
  if (url === undefined) {
    if ((protocol ?? ca ?? address ?? offset) === undefined) return;
    refuse(`${role} has no url, and so takes no protocol, ca, address or offset`);
  }
  const urls = [url].flat();
  if (urls.length === 0 || urls.length > MAX_URLS) refuse(`${role}.url must be 1 to ${MAX_URLS} URLs`);
  for (const each of urls) checkUrl(`${role}.url`, each);
  if (user !== undefined) refuse(`${role}.user is for the end here: the other broker's user is in the url`);
  if (ca !== undefined && (!ca.includes('BEGIN CERTIFICATE') || !urls.some((each) => /^amqps:/i.test(each))))
    refuse(`${role}.ca must be certificates as PEM, and needs an amqps url`);
}

function checkDestination(role: Role, end: End): void {
  const { protocol, queue, exchange, address, keep_exchange: keepsExchange } = end;
  const keys = [end.routing_key ?? []].flat();
  if (protocol === '1.0' && exchange === '') refuse(`${role}.exchange must be a string of 1 to 255 bytes`);
  if (address !== undefined && protocol !== '1.0') refuse(`${role}.address needs the protocol "1.0"`);
  const named = [queue, exchange, address, keepsExchange || undefined].filter((each) => each !== undefined);
  const isBoundQueue = role === 'source' && address === undefined;
  if (named.length === 0 || (named.length > 1 && !isBoundQueue))
    refuse(`${role} must name one queue, exchange or address`);
  const isExchange = exchange !== undefined || keepsExchange;
  if (keys.length > 0 && !isExchange) refuse(`${role}.routing_key needs an exchange`);
  if (keys.length > (role === 'source' ? 64 : 1)) refuse(`${role} has too many routing keys`);
  if (protocol === '1.0' && isExchange && (role === 'source' || keys.length === 0 || keepsExchange))
    refuse(`over AMQP 1.0, a source is a queue or an address, and a target exchange needs a routing_key`);
}

function checkOptions(role: Role, { protocol, queue, arguments: table, declare, properties }: End): void {
  if ((table ?? declare) !== undefined && (queue === undefined || protocol === '1.0'))
    refuse(`${role}.arguments and ${role}.declare need a queue, and none is declared over AMQP 1.0`);
  if (table !== undefined) argumentsFromJson(table);
  if (properties === undefined) return;
  const { headers, userId, expiration = '0' } = propertiesFrom(properties);
  if (headers !== undefined || userId !== undefined)
    refuse(`${role}.properties can't set headers or user_id`);
  if (!/^\d{1,11}$/.test(expiration)) refuse(`${role}.properties.expiration must be whole milliseconds`);
}

function parseEnd(role: Role, value: unknown): End {
  const end: End = checkFields(ENDS[role], value, role);
  for (const check of [checkBroker, checkDestination, checkOptions]) check(role, end);
  return end;
}

export function parseSpec(name: string, body: unknown): BridgeSpec {
  checkShape(text(1, MAX_NAME_BYTES), name, "a bridge's name", refuse);
  if (/\p{Cc}/u.test(name) || name.endsWith('.refused'))
    refuse("a bridge's name has no control characters, and doesn't end in .refused");
  const { prefetch = DEFAULT_WINDOW, ...ends } = checkFields(BRIDGE, body);
  const [source, target] = [parseEnd('source', ends.source), parseEnd('target', ends.target)];
  if ((source.url === undefined) === (target.url === undefined))
    refuse('exactly one of source and target must have the url of the other broker');
  return { source, target, prefetch };
}
