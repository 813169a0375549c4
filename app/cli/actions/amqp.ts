/** How `publish` and `consume` reach a broker: over AMQP, where a message is confirmed and acknowledged. */
import { type ChannelModel, connect } from 'amqplib';
import { dialOptions, isLoopback, messageOf, SetupError } from '../../../runtime/index.ts';
import type { Overview } from '../../http/rows/index.ts';
import { type Address, dialled, formatAddress, isWildcard, type Settings } from '../../settings/index.ts';
import { settingsOf, type VhostFlags } from '../declare/index.ts';
import { loadTrust, remoteOf } from '../remote/index.ts';

const CONNECT_TIMEOUT_MS = 15_000;
const HEARTBEAT_SECONDS = 30;

export interface AmqpFlags extends VhostFlags {
  readonly amqp?: string;
  readonly amqps?: string;
}

interface Endpoint {
  readonly settings: Settings;
  readonly address: Address;
  readonly isSecure: boolean;
}

/** Finds the AMQP port: the one in the flags, or else the one that the broker's HTTP API names. */
async function endpointOf(flags: AmqpFlags): Promise<Endpoint> {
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
  // A password that went to the API over TLS must not be sent unencrypted, unless the user asks for that.
  if (listener === undefined)
    throw new SetupError(`${remote.address} has no AMQP port with TLS: give its plain one as --amqp`);
  const { ip_address: bound, port } = listener;
  const host =
    isSecure || isWildcard(bound) || isLoopback(bound)
      ? dialled(settings.https ?? settings.http).host
      : bound;
  return { settings, address: { host, port }, isSecure };
}

/** Extracts the broker's own reason from amqplib's error message. */
function explained(error: unknown): SetupError {
  const text = messageOf(error);
  return error instanceof SetupError
    ? error
    : new SetupError(/with message "(?:[A-Z_]+ - )?(.*)"$/s.exec(text)?.[1] ?? text);
}

interface Opened {
  readonly connection: ChannelModel;
  /** Makes an error on this channel fail the work, as one on the connection does. */
  watch<Channel extends NodeJS.EventEmitter>(this: void, channel: Channel): Channel;
}

async function open(flags: AmqpFlags, name: string): Promise<ChannelModel> {
  const { settings, address, isSecure } = await endpointOf(flags);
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
  const configured = flags.amqps === undefined ? settings.https : settings.amqps;
  const trust = isSecure ? await (await loadTrust()).trustOptions(settings, configured) : {};
  const options = {
    ...trust,
    ...dialOptions(address.port),
    noDelay: true,
    timeout: CONNECT_TIMEOUT_MS,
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

/** Runs `work` on a new connection, which is listed as `name`. Rejects if the connection ends first. */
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
