/** How `publish` and `consume` reach a broker: over AMQP, where a message is confirmed and acknowledged. */
import { type ChannelModel, connect } from 'amqplib';
import { dialOptions, isLoopback, messageOf, SetupError } from '../../../runtime/index.ts';
import type { Overview } from '../../http/api/index.ts';
import { type Address, dialled, formatAddress, isWildcard, type Settings } from '../../settings/index.ts';
import { settingsOf, type VhostFlags } from '../declare/index.ts';
import { loadTrust, remoteOf } from '../remote/index.ts';

const CONNECT_PATIENCE_MS = 15_000;
const HEARTBEAT_SECONDS = 30;

export interface AmqpFlags extends VhostFlags {
  readonly amqp?: string;
  readonly amqps?: string;
}

interface Way {
  readonly settings: Settings;
  readonly address: Address;
  readonly isSecure: boolean;
}

async function wayOf(flags: AmqpFlags): Promise<Way> {
  const { amqp, amqps, config, tlsCa } = flags;
  if ((amqp ?? amqps) !== undefined) {
    const settings = await settingsOf({ amqp, amqps, config, tlsCa });
    const secure = amqps === undefined ? undefined : settings.amqps;
    return { settings, address: dialled(secure ?? settings.amqp), isSecure: secure !== undefined };
  }
  const remote = await remoteOf(flags);
  const { settings } = remote;
  const isSecure = settings.https !== undefined;
  const { listeners } = await remote.get<Overview>('/api/overview?columns=listeners');
  const listener = listeners.find(({ protocol }) => protocol === (isSecure ? 'amqp/ssl' : 'amqp'));
  // A password that went over TLS to the API must not go in the clear without being told to.
  if (listener === undefined)
    throw new SetupError(`${remote.address} has no AMQP port with TLS: give its plain one as --amqp`);
  const { ip_address: bound, port } = listener;
  const host =
    isSecure || isWildcard(bound) || isLoopback(bound)
      ? dialled(settings.https ?? settings.http).host
      : bound;
  return { settings, address: { host, port }, isSecure };
}

/** The broker's own words, out of the library's. */
function explained(error: unknown): SetupError {
  const text = messageOf(error);
  return error instanceof SetupError
    ? error
    : new SetupError(/with message "(?:[A-Z_]+ - )?(.*)"$/s.exec(text)?.[1] ?? text);
}

export interface Opened {
  readonly connection: ChannelModel;
  /** Has an error on the channel end the work. */
  watch<Channel extends NodeJS.EventEmitter>(this: void, channel: Channel): Channel;
}

async function open(flags: AmqpFlags, name: string): Promise<ChannelModel> {
  const { settings, address, isSecure } = await wayOf(flags);
  const { user: username = 'guest', password = 'guest' } = settings;
  const where = formatAddress(address);
  const url = {
    protocol: isSecure ? 'amqps' : 'amqp',
    hostname: address.host,
    port: address.port,
    username,
    password,
    vhost: encodeURIComponent(flags.vhost),
    heartbeat: HEARTBEAT_SECONDS,
  };
  const trust = isSecure
    ? await (await loadTrust()).trustOptions(
        settings,
        flags.amqps === undefined ? settings.https : settings.amqps,
      )
    : {};
  const options = {
    ...trust,
    ...dialOptions(address.port),
    noDelay: true,
    timeout: CONNECT_PATIENCE_MS,
    clientProperties: { connection_name: name },
  };
  return connect(url, options).catch((error: unknown) => {
    if (/ACCESS.REFUSED/.test(messageOf(error)))
      throw new SetupError(`${where} refused the login of ${username}: set OIGY_USER and OIGY_PASSWORD`);
    if (/ConnectionOpenOk|NOT.ALLOWED/.test(messageOf(error)))
      throw new SetupError(
        `${where} doesn't let ${username} into the vhost ${flags.vhost}: check --vhost and oigy users`,
      );
    throw new SetupError(
      `can't connect to ${where} (${messageOf(error)}): check ${isSecure ? '--amqps and --tls-ca' : '--amqp'}`,
    );
  });
}

/** Runs `work` on a connection, until it ends or the connection does. */
export async function overAmqp<Result>(
  flags: AmqpFlags,
  name: string,
  work: (opened: Opened) => Promise<Result>,
): Promise<Result> {
  const connection = await open(flags, name);
  let fail = (_error: unknown): void => {};
  const failed = new Promise<never>((_, reject) => {
    fail = reject;
  });
  connection
    .on('error', fail)
    .on('close', (error?: Error) => fail(error ?? new Error('the connection was closed')));
  try {
    const result = await Promise.race([
      failed,
      work({ connection, watch: (channel) => channel.on('error', fail) }),
    ]);
    await Promise.race([failed.catch(() => {}), connection.close()]);
    return result;
  } catch (error) {
    throw explained(error);
  }
}
