import { homedir, hostname } from 'node:os';
import { resolve } from 'node:path';
import { inspect } from 'node:util';
import { SetupError } from '../../runtime/index.ts';
import { type Address, certifiedHost, LOOPBACK, parseLocalAddress, parseRemoteAddress } from './address.ts';
import { refuseSharedPorts } from './ports.ts';
import { type PeerRate, peerRates, rate } from './rates.ts';
import {
  type Amount,
  amount,
  BadValue,
  duration,
  exactText,
  items,
  label,
  oneOf,
  text,
  wholeNumber,
  yesOrNo,
} from './values.ts';

export const USUAL_PORTS = { amqp: 5672, listen: 7400, http: 15672, amqps: 5671, https: 15671 } as const;
const MODES = ['proposer', 'landmark'] as const;
const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const;
const MOST_PROPOSERS = 8;
const MOST_TLS_NAMES = 64;

export interface Settings {
  readonly name: string;
  readonly data: string;
  readonly amqp: Address;
  readonly listen: readonly Address[];
  readonly http: Address;
  readonly amqps: Address | undefined;
  readonly https: Address | undefined;
  readonly 'tls-cert': string | undefined;
  readonly 'tls-key': string | undefined;
  readonly 'tls-ca': string | undefined;
  /** Further names and addresses for the certificate that the broker issues itself. */
  readonly 'tls-names': readonly string[];
  readonly 'min-free-disk': Amount;
  readonly 'max-memory': Amount;
  /** In milliseconds. */
  readonly 'hand-over-time': number;
  /** In milliseconds. 0: none. */
  readonly 'consumer-timeout': number;
  /** In bytes a second. */
  readonly 'link-capacity': number | undefined;
  readonly 'peer-capacity': readonly PeerRate[];
  readonly 'message-budget': number;
  readonly join: readonly Address[];
  readonly advertise: readonly Address[];
  readonly mdns: boolean;
  readonly subnet: string;
  readonly zone: string;
  readonly recovery: (typeof MODES)[number];
  readonly proposers: number;
  readonly landmark: boolean;
  readonly 'log-level': (typeof LOG_LEVELS)[number];
  readonly key: Buffer | undefined;
  readonly user: string | undefined;
  readonly password: string | undefined;
}

export type SettingName = keyof Settings;

/** One setting as somebody gave it. */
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
  const addresses = items(value).map((each) => parseLocalAddress(each, USUAL_PORTS.listen));
  if (addresses.length === 0) throw new BadValue('is empty: give an address or leave it out');
  return addresses;
}

/** `off` closes a port that another place opens, such as the file. */
function parseSecurePort(value: unknown, usualPort: number): Address | undefined {
  const word = text(value);
  if (/^(true|yes|on)$/i.test(word))
    throw new BadValue(`is not an address: write HOST:PORT, such as 0.0.0.0:${usualPort}, or off`);
  return /^(off|no|false|none)$/i.test(word) ? undefined : parseLocalAddress(word, usualPort);
}

function parseCertifiedHosts(value: unknown): string[] {
  const hosts = items(value).map((each) => {
    const host = certifiedHost(each);
    if (host !== undefined) return host;
    throw new BadValue(
      `has ${JSON.stringify(each.slice(0, 64))}: write host names or addresses, without ports`,
    );
  });
  if (hosts.length > MOST_TLS_NAMES) throw new BadValue(`has more than ${MOST_TLS_NAMES} names`);
  return hosts;
}

function parseDialled(value: unknown): Address[] {
  return items(value).map((each) => parseRemoteAddress(each, USUAL_PORTS.listen));
}

function parsePassword(value: unknown): string {
  if (value === '') throw new BadValue('is empty: give a password or leave it out');
  return exactText(value);
}

function parsePath(value: unknown, directory: string): string {
  if (value === '-') throw new BadValue("can't be standard input or output: give a path");
  return resolve(directory, text(value).replace(/^~(?=$|[\\/])/, homedir));
}

/** Errors show paths, and must not show a key that was given in place of one. */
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

const PARSERS: { readonly [Name in SettingName]: (value: unknown, directory: string) => Settings[Name] } = {
  name: label,
  data: parsePath,
  amqp: (value) => parseLocalAddress(text(value), USUAL_PORTS.amqp),
  listen: parseListen,
  http: (value) => parseLocalAddress(text(value), USUAL_PORTS.http),
  amqps: (value) => parseSecurePort(value, USUAL_PORTS.amqps),
  https: (value) => parseSecurePort(value, USUAL_PORTS.https),
  'tls-cert': parsePath,
  'tls-key': parseKeyPath,
  'tls-ca': parsePath,
  'tls-names': parseCertifiedHosts,
  'min-free-disk': amount,
  'max-memory': parseMemory,
  'hand-over-time': duration,
  'consumer-timeout': duration,
  'link-capacity': rate,
  'peer-capacity': peerRates,
  'message-budget': (value) => wholeNumber(value, 0, 10_000_000),
  join: parseDialled,
  advertise: parseDialled,
  mdns: yesOrNo,
  // Brokers compare these two, and `North` on one must not differ from `north` on another.
  subnet: (value) => label(value).toLowerCase(),
  zone: (value) => (value === '' ? '' : label(value).toLowerCase()),
  recovery: (value) => oneOf(value, MODES),
  proposers: (value) => wholeNumber(value, 1, MOST_PROPOSERS),
  landmark: yesOrNo,
  'log-level': (value) => oneOf(value, LOG_LEVELS),
  key: parseKey,
  user: text,
  password: parsePassword,
};

export const SETTING_NAMES = Object.keys(PARSERS) as SettingName[];
const SECRETS: readonly SettingName[] = ['key', 'password', 'tls-key'];

function defaults(): Settings {
  return {
    name: hostname(),
    data: resolve('oigy-data'),
    amqp: { host: LOOPBACK, port: USUAL_PORTS.amqp },
    listen: [{ host: LOOPBACK, port: USUAL_PORTS.listen }],
    http: { host: LOOPBACK, port: USUAL_PORTS.http },
    amqps: undefined,
    https: undefined,
    'tls-cert': undefined,
    'tls-key': undefined,
    'tls-ca': undefined,
    'tls-names': [],
    'min-free-disk': { bytes: 256e6 },
    'max-memory': { percent: 40 },
    'hand-over-time': 8000,
    'consumer-timeout': 30 * 60_000,
    'link-capacity': undefined,
    'peer-capacity': [],
    'message-budget': 5000,
    join: [],
    advertise: [],
    mdns: true,
    subnet: 'default',
    zone: '',
    recovery: 'proposer',
    proposers: 2,
    landmark: false,
    'log-level': 'info',
    key: undefined,
    user: undefined,
    password: undefined,
  };
}

/** A program can give values that have no JSON. */
function written(value: unknown): string {
  try {
    return JSON.stringify(value) ?? inspect(value);
  } catch {
    return inspect(value, { breakLength: Infinity });
  }
}

function parse({ name, value, source, directory = '.' }: Given): unknown {
  try {
    return PARSERS[name](value, directory);
  } catch (error) {
    if (!(error instanceof BadValue)) throw error;
    const single = Array.isArray(value) && value.length === 1 ? value[0] : value;
    const shown = SECRETS.includes(name) ? '' : ` ${written(single).slice(0, 200)}`;
    throw new SetupError(`${source}${shown} ${error.message}`);
  }
}

/** The defaults, overridden by each given setting in turn. */
export function settingsFrom(given: readonly Given[]): Settings {
  const settings: Settings = {
    ...defaults(),
    ...Object.fromEntries(given.map((each) => [each.name, parse(each)])),
  };
  if (settings.user === undefined && settings.password !== undefined)
    throw new SetupError('a password is set without a user: set OIGY_USER too');
  if (settings.user !== undefined && settings.password === undefined)
    throw new SetupError('a user is set without a password: set OIGY_PASSWORD too');
  refuseSharedPorts(settings, (name) => given.findLast((each) => each.name === name)?.source);
  return settings;
}
