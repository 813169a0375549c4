/**
 * The library that `import … from 'oigy'` gives: it runs a broker inside another program. Its type declarations are
 * shipped alone, so they may name no type of another file.
 */
import { randomBytes } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Log, silentLog } from '../../runtime/index.ts';
import { type Address, dialled, formatAddress, settingsFromOptions } from '../settings/index.ts';

export interface BrokerOptions {
  /** What logs and listings call it. Default: `broker-` and some random digits. */
  readonly name?: string;
  /** Its data directory. Default: a temporary one, which `close` removes. */
  readonly data?: string;
  /** Where AMQP clients connect: a port on loopback, or `HOST:PORT`. Default: a free port on loopback. */
  readonly amqp?: number | string;
  /** Where the HTTP API and the console listen. The same forms and default as `amqp`. */
  readonly http?: number | string;
  /** Where other brokers connect. The same forms and default as `amqp`. */
  readonly listen?: number | string;
  /** The `address` of a broker to federate with, or of several. Give their `key` too. */
  readonly join?: string | readonly string[];
  /** The federation key, as 64 hex digits. Default: the one in the data directory, or a new one. */
  readonly key?: string;
  /** With `password`, the first administrator. Without one, `guest` logs in from loopback. */
  readonly user?: string;
  readonly password?: string;
  /** Any other setting, by its name in the configuration file: `{ zone: 'north', 'max-memory': '1GB' }`. */
  readonly settings?: Readonly<Record<string, unknown>>;
  /** Gets each line of the log, from `log-level` up. Default: nothing is logged. */
  readonly log?: (
    level: 'debug' | 'info' | 'warn' | 'error',
    message: string,
    fields: Readonly<Record<string, unknown>>,
  ) => void;
}

export interface Broker {
  /** For AMQP 0-9-1 and 1.0 clients on this machine. It holds the login: `user` and `password`, or guest's. */
  readonly url: string;
  /** The HTTP API and the console, without a login or a closing slash. */
  readonly httpUrl: string;
  /** With `key`, what another broker on this machine needs to `join` this one. */
  readonly address: string;
  readonly key: string;
  /** Resolves once it has stopped: with nothing after `close`, or with the error if its disk failed. */
  readonly closed: Promise<Error | undefined>;
  /** Hands its queues over to other brokers, if there are any, and stops. It may be called again. */
  close(): Promise<void>;
}

const LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const;

function logTo(write: BrokerOptions['log'], least: (typeof LEVELS)[number]): Log {
  if (write === undefined) return silentLog;
  if (typeof write !== 'function') throw new TypeError('log must be a function of (level, message, fields)');
  const at =
    (level: keyof Log): Log[keyof Log] =>
    (fields, text) => {
      // Call the host later, so that its code never runs, or throws, in the middle of the broker's.
      if (LEVELS.indexOf(level) >= LEVELS.indexOf(least)) queueMicrotask(() => write(level, text, fields));
    };
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}

async function run(options: BrokerOptions, scratch: string | undefined): Promise<Broker> {
  const { settings: others, log, ...named } = options;
  // The limit is 100% because the process's memory is mostly the host's, which is no reason to block publishers.
  const defaults = { amqp: 0, http: 0, listen: 0, 'max-memory': '100%', data: scratch };
  const name = `broker-${randomBytes(3).toString('hex')}`;
  const settings = settingsFromOptions({ name, ...defaults }, others ?? {}, named);
  const hostLog = logTo(log, settings['log-level']);
  const wiring = await import('../wiring/index.ts');
  const broker = await wiring.startBroker(settings, hostLog);
  const { user = 'guest', password = 'guest' } = settings;

  let ended: (cause: Error | undefined) => void = () => {};
  let closing: Promise<void> | undefined;
  const stop = async (cause?: Error): Promise<void> => {
    try {
      if (cause === undefined) await broker.handOver();
    } finally {
      await broker.close();
      await discard(scratch);
      ended(cause);
    }
  };
  void broker.failed.then((cause) => (closing ??= stop(cause)));
  return {
    url: `amqp://${encodeURIComponent(user)}:${encodeURIComponent(password)}@${formatAddress(dialled(broker.amqp))}`,
    httpUrl: `http://${formatAddress(dialled(broker.http))}`,
    address: formatAddress(dialled(broker.listen[0] as Address)),
    get key() {
      return broker.key().toString('hex');
    },
    closed: new Promise((resolve) => {
      ended = resolve;
    }),
    close: () => (closing ??= stop()),
  };
}

async function discard(scratch: string | undefined): Promise<void> {
  if (scratch !== undefined) await rm(scratch, { recursive: true, force: true }).catch(() => {});
}

/**
 * Runs a broker in this process, and resolves once clients can connect. It reads no environment variable and
 * no file of settings, and handles no signal. If it rejects, nothing is left open.
 */
export async function startBroker(options: BrokerOptions = {}): Promise<Broker> {
  const isTemporary = (options.data ?? options.settings?.data) === undefined;
  const scratch = isTemporary ? await mkdtemp(join(tmpdir(), 'oigy-')) : undefined;
  try {
    return await run(options, scratch);
  } catch (error) {
    await discard(scratch);
    throw error;
  }
}
