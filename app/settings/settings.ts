/**
 * The table of a broker's settings, with the reader and the default of each. A new setting is a row here, and a flag in
 * app/cli/commands/start.ts.
 */
import { homedir, hostname } from 'node:os';
import { resolve } from 'node:path';
import { inspect } from 'node:util';
import { SetupError } from '../../runtime/index.ts';
import { BadValue } from '../../runtime/units/index.ts';
import { type Address, certifiedHost, LOOPBACK, parseLocalAddress, parseLinkAddress } from './address.ts';
import { refuseSharedPorts } from './ports.ts';
import { peerRates, rate } from './rates.ts';
import { linkBudgets, meteredLinks } from './sites.ts';
import {
  amount,
  type Amount,
  duration,
  exactText,
  items,
  label,
  oneOf,
  readAs,
  refuse,
  text,
  wholeNumber,
  yesOrNo,
} from './values.ts';

export const USUAL_PORTS = { amqp: 5672, listen: 7400, http: 15672, amqps: 5671, https: 15671 } as const;
const MODES = ['proposer', 'landmark'] as const;
const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const;
const USUAL_SUBNET = 'default';
const MOST_PROPOSERS = 8;
const MOST_TLS_NAMES = 64;

/** One setting as it was given, before it is read. */
export interface Given {
  readonly name: SettingName;
  readonly value: unknown;
  /** How an error names it, such as `--amqp` or `oigy.toml line 3: amqp`. */
  readonly source: string;
  /** What a relative path starts from, if not the working directory. */
  readonly directory?: string;
}

export function parseKey(value: unknown): Buffer {
  const digits = exactText(value).trim();
  if (!/^[\da-f]{64}$/i.test(digits))
    throw new BadValue(
      'is not 64 hex digits: copy it from the file "key" in another broker\'s data directory',
    );
  return Buffer.from(digits, 'hex');
}

function parseListen(value: unknown): Address[] {
  const addresses = items(value).map((each) => parseLinkAddress(each, USUAL_PORTS.listen, parseLocalAddress));
  if (addresses.some(({ path }) => path !== undefined))
    refuse('has a path, and a port takes every path: write it only in advertise');
  return addresses.length > 0 ? addresses : refuse('is empty: give an address or leave it out');
}

/** Reads a TLS port. `off` lets a flag close a port that the file opens. */
function parseSecurePort(value: unknown, usualPort: number): Address | undefined {
  const word = text(value);
  if (/^(true|yes|on)$/i.test(word))
    throw new BadValue(`is not an address: write HOST:PORT, such as 0.0.0.0:${usualPort}, or off`);
  return /^(off|no|false|none)$/i.test(word) ? undefined : parseLocalAddress(word, usualPort);
}

function parseCertifiedHosts(value: unknown): string[] {
  const hosts = items(value).map(
    (each) =>
      certifiedHost(each) ??
      refuse(`has ${JSON.stringify(each.slice(0, 64))}: write host names or addresses, without ports`),
  );
  if (hosts.length > MOST_TLS_NAMES) throw new BadValue(`has more than ${MOST_TLS_NAMES} names`);
  return hosts;
}

function parseDialled(value: unknown): Address[] {
  return items(value).map((each) => parseLinkAddress(each, USUAL_PORTS.listen));
}

function parsePath(value: unknown, directory: string): string {
  if (value === '-') throw new BadValue("can't be standard input or output: give a path");
  return resolve(directory, text(value).replace(/^~(?=$|[\\/])/, homedir));
}

/** Later errors quote the path, so a private key that was given in place of a path is refused here. */
function parseKeyPath(value: unknown, directory: string): string {
  if (text(value).includes('PRIVATE KEY')) throw new BadValue('is a key: give the path of its file');
  return parsePath(value, directory);
}

function parseMemory(value: unknown): Amount {
  const limit = amount(value);
  if (Object.values(limit).includes(0))
    throw new BadValue('would block every publisher: write 100% for no limit');
  return limit;
}

const lowerCaseLabel = (value: unknown): string => label(value).toLowerCase();

/** Reads a given value. `directory` is where a relative path starts from. */
type Parse<Value> = (value: unknown, directory: string) => Value;

interface Row<Value> {
  readonly parse: Parse<Value>;
  /** A default that can change while the process runs is given as a function. */
  readonly usual: Value | (() => Value);
}

const setting = <Value>(parse: Parse<Value>, usual: NoInfer<Row<Value>['usual']>): Row<Value> => ({
  parse,
  usual,
});
const optional = <Value>(parse: Parse<Value>): Row<Value | undefined> => ({ parse, usual: undefined });
const list = <Item>(parse: Parse<Item[]>): Row<readonly Item[]> => ({ parse, usual: [] });
const onLoopback = (port: number): Address => ({ host: LOOPBACK, port });
const plainPort = (port: number): Row<Address> =>
  setting((value) => parseLocalAddress(text(value), port), onLoopback(port));

/** Every setting, with its reader and its default. Times are in milliseconds, and capacities in bytes a second. */
const SETTINGS = {
  name: setting(label, hostname),
  data: setting(parsePath, () => resolve('oigy-data')),
  amqp: plainPort(USUAL_PORTS.amqp),
  listen: setting<readonly Address[]>(parseListen, [onLoopback(USUAL_PORTS.listen)]),
  http: plainPort(USUAL_PORTS.http),
  amqps: optional((value) => parseSecurePort(value, USUAL_PORTS.amqps)),
  https: optional((value) => parseSecurePort(value, USUAL_PORTS.https)),
  'tls-cert': optional(parsePath),
  'tls-key': optional(parseKeyPath),
  'tls-ca': optional(parsePath),
  /** Further names and addresses for the certificate that the broker issues itself. */
  'tls-names': list(parseCertifiedHosts),
  'min-free-disk': setting(amount, { bytes: 256e6 }),
  'max-memory': setting(parseMemory, { percent: 40 }),
  'hand-over-time': setting(duration, 8000),
  /** 0 means no timeout. */
  'consumer-timeout': setting(duration, 30 * 60_000),
  'link-capacity': optional(rate),
  'peer-capacity': list(peerRates),
  'message-budget': setting((value) => wholeNumber(value, 0, 10_000_000), 5000),
  join: list(parseDialled),
  advertise: list(parseDialled),
  mdns: setting(yesOrNo, true),
  // Brokers compare subnets and zones, so `North` on one must equal `north` on another.
  subnet: setting(lowerCaseLabel, USUAL_SUBNET),
  mobile: setting(yesOrNo, false),
  metered: setting(meteredLinks, false),
  'link-budget': list(linkBudgets),
  zone: setting((value) => (value === '' ? '' : lowerCaseLabel(value)), ''),
  recovery: setting((value) => oneOf(value, MODES), 'proposer'),
  proposers: setting((value) => wholeNumber(value, 1, MOST_PROPOSERS), 2),
  landmark: setting(yesOrNo, false),
  'log-level': setting((value) => oneOf(value, LOG_LEVELS), 'info'),
  key: optional(parseKey),
  user: optional(text),
  password: optional((value) => exactText(value) || refuse('is empty: give a password or leave it out')),
};

export type SettingName = keyof typeof SETTINGS;
export type Settings = { readonly [Name in SettingName]: ReturnType<(typeof SETTINGS)[Name]['parse']> };

export const SETTING_NAMES = Object.keys(SETTINGS) as SettingName[];
/** Errors never quote the values of these. */
const SECRETS: readonly SettingName[] = ['key', 'password', 'tls-key'];

/** A value as an error quotes it. An embedding program can give values that have no JSON, such as a bigint. */
function written(value: unknown): string {
  try {
    return JSON.stringify(value) ?? inspect(value);
  } catch {
    return inspect(value, { breakLength: Infinity });
  }
}

function parse({ name, value, source, directory = '.' }: Given): unknown {
  const single = Array.isArray(value) && value.length === 1 ? value[0] : value;
  const subject = (): string =>
    SECRETS.includes(name) ? source : `${source} ${written(single).slice(0, 200)}`;
  return readAs(subject, () => SETTINGS[name].parse(value, directory));
}

/** The defaults, overridden by each given setting in turn. A mobile broker without a subnet is a site of its own. */
export function settingsFrom(given: readonly Given[]): Settings {
  const settings = Object.fromEntries([
    ...Object.entries(SETTINGS).map(([name, { usual }]) => [
      name,
      typeof usual === 'function' ? usual() : usual,
    ]),
    ...given.map((each) => [each.name, parse(each)]),
  ]) as Settings;
  if (settings.user === undefined && settings.password !== undefined)
    throw new SetupError('a password is set without a user: set OIGY_USER too');
  if (settings.user !== undefined && settings.password === undefined)
    throw new SetupError('a user is set without a password: set OIGY_PASSWORD too');
  refuseSharedPorts(settings, (name) => given.findLast((each) => each.name === name)?.source);
  const isOwnSite = settings.mobile && settings.subnet === USUAL_SUBNET;
  return isOwnSite ? { ...settings, subnet: settings.name.toLowerCase() } : settings;
}
